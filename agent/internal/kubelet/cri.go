package kubelet

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

func withContainerd(ctx context.Context, do func(context.Context, *grpc.ClientConn) error) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	conn, err := grpc.NewClient("unix://"+containerdSocket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	return errors.Join(do(ctx, conn), conn.Close())
}

// ErrNoSandbox is the error of a containerd that runs, and cannot pull the sandbox image.
var ErrNoSandbox = errors.New("cannot pull the sandbox image")

// EnsureSandbox pulls the image that every pod needs, before the first pod has to wait for it.
func EnsureSandbox(ctx context.Context, image string) error {
	return withContainerd(ctx, func(ctx context.Context, conn *grpc.ClientConn) error {
		images, spec := cri.NewImageServiceClient(conn), &cri.ImageSpec{Image: image}
		have, err := images.ImageStatus(ctx, &cri.ImageStatusRequest{Image: spec})
		if err != nil || have.Image != nil {
			return err
		}
		if _, err := images.PullImage(ctx, &cri.PullImageRequest{Image: spec}); err != nil {
			return fmt.Errorf("%w %s: %s: give the Fleet a registry mirror", ErrNoSandbox, image, status.Convert(err).Message())
		}
		return nil
	})
}

// StopPods has containerd end every pod and undo its network. The kubelet must have been stopped.
func StopPods(ctx context.Context) error {
	return withContainerd(ctx, func(ctx context.Context, conn *grpc.ClientConn) error {
		runtime := cri.NewRuntimeServiceClient(conn)
		pods, err := runtime.ListPodSandbox(ctx, &cri.ListPodSandboxRequest{})
		for _, pod := range pods.GetItems() {
			_, stopErr := runtime.StopPodSandbox(ctx, &cri.StopPodSandboxRequest{PodSandboxId: pod.Id})
			_, removeErr := runtime.RemovePodSandbox(ctx, &cri.RemovePodSandboxRequest{PodSandboxId: pod.Id})
			err = errors.Join(err, stopErr, removeErr)
		}
		return err
	})
}
