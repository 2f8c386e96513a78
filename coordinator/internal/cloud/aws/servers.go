package aws

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

// notFoundTries gives a security group or key pair that was just made time to be known to the rest of EC2.
const notFoundTries = 3

var notTerminated = filter("instance-state-name", types.InstanceStateNamePending, types.InstanceStateNameRunning,
	types.InstanceStateNameShuttingDown, types.InstanceStateNameStopping, types.InstanceStateNameStopped)

func (r *region) describe(ctx context.Context, filters ...types.Filter) ([]types.Instance, error) {
	pages := ec2.NewDescribeInstancesPaginator(r.ec2, &ec2.DescribeInstancesInput{Filters: filters, MaxResults: new(int32(1000))})
	return all(ctx, pages, func(p *ec2.DescribeInstancesOutput) (instances []types.Instance) {
		for _, reservation := range p.Reservations {
			instances = append(instances, reservation.Instances...)
		}
		return instances
	})
}

func (r *region) followInstances() {
	r.instances.Batch, r.instances.Pause = 200, wake.Backoff{First: 500 * time.Millisecond, Longest: 2 * time.Second}
	r.instances.Look = func(ctx context.Context, ids []string) map[string]types.Instance {
		found := map[string]types.Instance{}
		// A filter, because one ID that is not known yet would fail a whole list of IDs. The next round asks again.
		instances, _ := r.describe(ctx, filter("instance-id", ids...))
		for _, i := range instances {
			found[aws.ToString(i.InstanceId)] = i
		}
		return found
	}
}

func stateOf(i types.Instance) types.InstanceStateName {
	if i.State == nil {
		return types.InstanceStateNamePending
	}
	return i.State.Name
}

// Create relies on a client token. That holds within one zone, and a machine never changes its zone.
func (d *Driver) Create(ctx context.Context, launch cloud.Launch) (cloud.Server, error) {
	r := d.in(launch.Machine.Region)
	id, err := r.run(ctx, launch)
	for tries := 1; notFound(err) && tries < notFoundTries && wake.Sleep(ctx, time.Duration(tries)*time.Second); tries++ {
		r.forget()
		id, err = r.run(ctx, launch)
	}
	if codeOf(err) == "IdempotentParameterMismatch" {
		// An earlier call made it, from an image or with user data that has changed since.
		id, err = r.find(ctx, launch.Machine)
	}
	if codeOf(err) == "IdempotentInstanceTerminated" {
		return cloud.Server{}, fmt.Errorf("%w: %w", cloud.ErrNoStock, err)
	}
	if err != nil {
		return cloud.Server{}, err
	}
	// The public address comes only now, and so can a stock-out.
	instance, err := r.instances.Wait(ctx, id, func(i types.Instance) bool {
		return stateOf(i) != types.InstanceStateNamePending && stateOf(i) != types.InstanceStateNameShuttingDown
	})
	if err != nil {
		return cloud.Server{}, err
	}
	if stateOf(instance) == types.InstanceStateNameTerminated {
		return cloud.Server{}, whyTerminated(instance.StateReason)
	}
	return r.convert(instance), nil
}

func whyTerminated(reason *types.StateReason) error {
	if reason == nil {
		reason = &types.StateReason{}
	}
	meaning := cloud.ErrNoStock
	switch aws.ToString(reason.Code) {
	case "Client.VolumeLimitExceeded":
		meaning = cloud.ErrQuota
	case "Client.InternalError", "Client.InvalidKMSKey.InvalidState", "Client.InvalidSnapshot.NotFound":
		meaning = cloud.ErrInvalid
	}
	return fmt.Errorf("%w: the instance was terminated as it started: %s", meaning, aws.ToString(reason.Message))
}

func (r *region) run(ctx context.Context, launch cloud.Launch) (id string, err error) {
	in, err := r.launchInput(ctx, launch)
	if err != nil {
		return "", err
	}
	out, err := r.ec2.RunInstances(ctx, in)
	if err != nil {
		return "", err
	}
	if len(out.Instances) == 0 {
		return "", errors.New("EC2 named no instance in its answer")
	}
	return aws.ToString(out.Instances[0].InstanceId), nil
}

func (r *region) find(ctx context.Context, m *api.Machine) (id string, err error) {
	found, err := r.describe(ctx, r.ours(filter("tag:"+cloud.TagMachine, m.ID), notTerminated)...)
	if err != nil {
		return "", cloud.Unsure("look up the instance of "+string(m.Name), err)
	}
	if len(found) == 0 {
		return "", fmt.Errorf("the instance of %s was launched but is not listed yet", m.Name)
	}
	return aws.ToString(found[0].InstanceId), nil
}

// List returns the cluster's instances that are not terminated.
func (d *Driver) List(ctx context.Context, regions []api.Region) (servers []cloud.Server, err error) {
	for _, name := range regions {
		r := d.in(name)
		instances, err := r.describe(ctx, r.ours(notTerminated)...)
		if err != nil {
			return nil, err
		}
		for _, i := range instances {
			servers = append(servers, r.convert(i))
		}
	}
	return servers, nil
}

// Delete waits until the instance is terminated.
func (d *Driver) Delete(ctx context.Context, server cloud.Server) error {
	r := d.in(server.Region)
	out, err := r.ec2.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: []string{string(server.ID)}})
	if errors.Is(err, cloud.ErrInvalid) || errors.Is(err, cloud.ErrDenied) {
		return r.unlessTerminated(ctx, server, err)
	} else if err != nil {
		return err
	}
	for _, change := range out.TerminatingInstances {
		if change.CurrentState != nil && change.CurrentState.Name == types.InstanceStateNameTerminated {
			return nil
		}
	}
	instance, err := r.instances.Wait(ctx, string(server.ID), func(i types.Instance) bool { return stateOf(i) != types.InstanceStateNameShuttingDown })
	if err == nil && stateOf(instance) != types.InstanceStateNameTerminated {
		return fmt.Errorf("instance %s is still %s", server.ID, stateOf(instance))
	}
	return err
}

// unlessTerminated looks behind a refusal. "Not found" is also said of an instance that is very new, and a policy that
// goes by tags denies the call for one that is long gone.
func (r *region) unlessTerminated(ctx context.Context, server cloud.Server, refusal error) error {
	found, err := r.describe(ctx, filter("instance-id", server.ID))
	switch {
	case err != nil:
		return err
	case len(found) == 0 && time.Since(server.CreatedAt) < cloud.ReadLag:
		return fmt.Errorf("instance %s is too new for EC2 to know it everywhere", server.ID)
	case len(found) == 0 || stateOf(found[0]) == types.InstanceStateNameTerminated:
		return nil
	}
	return refusal
}

func (r *region) convert(i types.Instance) cloud.Server {
	public, _ := netip.ParseAddr(aws.ToString(i.PublicIpAddress))
	private, _ := netip.ParseAddr(aws.ToString(i.PrivateIpAddress))
	server := cloud.Server{
		ID: api.ServerID(aws.ToString(i.InstanceId)), PublicIP: public, PrivateIP: private, CreatedAt: aws.ToTime(i.LaunchTime),
		Machine: api.MachineID(tagsOf(i.Tags)[cloud.TagMachine]), Region: r.name,
	}
	if i.Placement != nil {
		server.Zone = api.Zone(aws.ToString(i.Placement.AvailabilityZone))
	}
	return server
}
