package main

import (
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"drover.dev/drover/pkg/api"
)

var (
	one = resource.MustParse("1")
	// reserved is what the lab keeps back on the machines of a catalog.
	reserved = api.Reserved{CPU: resource.MustParse("100m"), Memory: resource.MustParse("512Mi")}
	// modern matches a catalog's header, and its rows of the c, m and r families from the fifth generation on.
	modern = regexp.MustCompile(`(?m)^(provider,|[^,]*,[^,]*,[cmr][5-9]).*\n`)
)

func keepModern(from, to string) error {
	all, err := os.ReadFile(from)
	return errors.Join(err, os.WriteFile(to, []byte(strings.Join(modern.FindAllString(string(all), -1), "")), 0o600))
}

// readWorkload reads rows of name, replicas, CPU in thousandths and memory in MiB.
func readWorkload(path string) (deployments []*appsv1.Deployment, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	rows, err := csv.NewReader(strings.NewReader(string(text))).ReadAll()
	if err != nil || len(rows) < 2 || len(rows[0]) < 4 {
		return nil, errors.Join(fmt.Errorf("%s is not a table of name,replicas,cpu_milli,memory_mib", path), err)
	}
	for i, row := range rows[1:] {
		replicas, replicasErr := strconv.ParseInt(row[1], 10, 32)
		cpu, cpuErr := resource.ParseQuantity(row[2] + "m")
		memory, memoryErr := resource.ParseQuantity(row[3] + "Mi")
		if err := errors.Join(replicasErr, cpuErr, memoryErr); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, i+2, err)
		}
		deployments = append(deployments, deployment(row[0], int32(replicas), corev1.ResourceList{corev1.ResourceCPU: cpu, corev1.ResourceMemory: memory}))
	}
	return deployments, nil
}

// deployment names both architectures, so that the prices alone decide.
func deployment(name string, replicas int32, requests corev1.ResourceList) *appsv1.Deployment {
	d := &appsv1.Deployment{TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"}, ObjectMeta: metav1.ObjectMeta{Name: name}}
	labels := map[string]string{"app": name}
	d.Spec.Replicas, d.Spec.Selector, d.Spec.Template.Labels = &replicas, &metav1.LabelSelector{MatchLabels: labels}, labels
	either := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{
		{Key: corev1.LabelArchStable, Operator: corev1.NodeSelectorOpIn, Values: []string{"amd64", "arm64"}},
	}}
	d.Spec.Template.Spec = corev1.PodSpec{
		Containers: []corev1.Container{{Name: "app", Image: "app", Resources: corev1.ResourceRequirements{Requests: requests}}},
		Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{either}},
		}},
	}
	return d
}
