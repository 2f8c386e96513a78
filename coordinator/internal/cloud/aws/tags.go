package aws

import (
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"drover.dev/drover/coordinator/internal/cloud"
)

func filter[T ~string](name string, values ...T) types.Filter {
	f := types.Filter{Name: &name}
	for _, value := range values {
		f.Values = append(f.Values, string(value))
	}
	return f
}

// ours selects what this cluster has made, with more conditions if there are any.
func (r *region) ours(more ...types.Filter) []types.Filter {
	return append(more, filter("tag:"+cloud.TagCluster, r.cfg.Cluster))
}

// tagging sorts the tags, so that a repeated call has the same parameters.
func tagging(tags map[string]string, kinds ...types.ResourceType) (specs []types.TagSpecification) {
	var list []types.Tag
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		list = append(list, types.Tag{Key: &key, Value: new(tags[key])})
	}
	for _, kind := range kinds {
		specs = append(specs, types.TagSpecification{ResourceType: kind, Tags: list})
	}
	return specs
}

func tagsOf(list []types.Tag) map[string]string {
	tags := map[string]string{}
	for _, tag := range list {
		tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return tags
}
