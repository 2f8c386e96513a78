package kube

import (
	"context"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	apiversion "k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"drover.dev/drover/pkg/version"
)

// Connect returns a client for a kubeconfig file.
func Connect(kubeconfig string) (*rest.Config, kubernetes.Interface, error) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	// The API server's own fairness paces us better than a fixed rate would.
	config.UserAgent, config.QPS = "drover/"+version.Version, -1
	binary := rest.CopyConfig(config)
	binary.ContentType = runtime.ContentTypeProtobuf
	client, err := kubernetes.NewForConfig(binary)
	return config, client, err
}

func serverVersion(ctx context.Context, client kubernetes.Interface) (string, error) {
	// The discovery client's own call takes no context, and would hang with the server.
	data, err := client.Discovery().RESTClient().Get().AbsPath("/version").DoRaw(ctx)
	if err != nil {
		return "", err
	}
	var info apiversion.Info
	err = json.Unmarshal(data, &info)
	return info.GitVersion, err
}
