// Command resources adds to the table of built-in resources those that client-go has and the table lacks. The
// rest of the table is from an API server, because client-go has no short names and only some subresources.
package main

import (
	"cmp"
	"fmt"
	"log"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

const table = "internal/cli/builtin/resources.txt"

func main() {
	text, err := os.ReadFile(table)
	if err != nil {
		log.Fatal(err)
	}
	lines := slices.Collect(strings.Lines(string(text)))
	for _, line := range clientLines() {
		group, resource := namesIn(line)
		if !slices.ContainsFunc(lines, func(known string) bool { return strings.HasPrefix(known, group+" "+resource+" ") }) {
			lines = append(lines, line)
		}
	}
	slices.SortStableFunc(lines, func(a, b string) int {
		groupA, resourceA := namesIn(a)
		groupB, resourceB := namesIn(b)
		return cmp.Or(cmp.Compare(strings.TrimPrefix(groupA, "core"), strings.TrimPrefix(groupB, "core")), cmp.Compare(resourceA, resourceB))
	})
	if err := os.WriteFile(table, []byte(strings.Join(lines, "")), 0o644); err != nil {
		log.Fatal(err)
	}
}

func namesIn(line string) (group, resource string) {
	fields := strings.Fields(line)
	return fields[0], fields[1]
}

// clientLines goes by the clients' methods, such as SchedulingV1alpha3().PodGroups(namespace).UpdateStatus. It makes no call.
func clientLines() (lines []string) {
	clients := reflect.ValueOf(kubernetes.NewForConfigOrDie(&rest.Config{Host: "unused.invalid"}))
	isGroupVersion := regexp.MustCompile(`^[A-Za-z]+V\d+((alpha|beta)\d+)?$`)
	for accessor, call := range clients.Methods() {
		if !isGroupVersion.MatchString(accessor.Name) || strings.HasPrefix(accessor.Name, "OpenAPI") {
			continue
		}
		client := call.Call(nil)[0]
		group := cmp.Or(client.Interface().(interface{ RESTClient() rest.Interface }).RESTClient().APIVersion().Group, "core")
		// No API server that Sluice supports serves the group extensions.
		for getter := range client.Type().Methods() {
			if get, isResource := getter.Type.Out(0).MethodByName("List"); isResource && group != "extensions" {
				lines = append(lines, linesOf(group, getter, strings.TrimSuffix(get.Type.Out(0).Elem().Name(), "List"))...)
			}
		}
	}
	return lines
}

func linesOf(group string, getter reflect.Method, kind string) []string {
	scope := "Cluster"
	if getter.Type.NumIn() == 1 {
		scope = "Namespaced"
	}
	name := strings.ToLower(getter.Name)
	lines := []string{fmt.Sprintln(group, name, scope, "create,delete,patch,update", kind)}
	if _, ok := getter.Type.Out(0).MethodByName("UpdateStatus"); ok {
		lines = append(lines, fmt.Sprintln(group, name+"/status", scope, "patch,update", kind))
	}
	return lines
}
