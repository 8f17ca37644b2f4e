package condition_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"sluice.dev/sluice/internal/policy/condition"
)

func TestCondition(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Conditions")
}

const pod = `{"metadata":{"name":"web","annotations":{"size":"1e999999999"}},"spec":{"priority":5,"ratio":0.5,"hostPID":false,"nodeName":null,"containers":[
	{"image":"registry.example.com/a:1","resources":{}},{"image":"b\u003c","resources":{"limits":{"nvidia.com/gpu":"2"}}}]}}`

func input(object string) *condition.Input {
	return condition.NewInput(condition.Review{
		Request: []byte(`{"operation":"CREATE","userInfo":{"username":"dev","groups":["a","b"]}}`), Object: []byte(object), ObjectUnknown: object == "",
	}, "team-a", map[string]string{"tier": "gold"})
}

func compile(expressions ...string) *condition.Set {
	GinkgoHelper()
	set := &condition.Set{}
	for i, expression := range expressions {
		Expect(set.Add(fmt.Sprint("c", i), expression)).To(Succeed())
	}
	return set
}

var _ = Describe("A condition", func() {
	DescribeTable("means what it means in Kubernetes", func(expression string) {
		Expect(compile(expression).Match(input(pod))).To(BeTrue())
		Expect(compile("!(" + expression + ")").Match(input(pod))).To(BeFalse())
	},
		Entry(nil, `object.spec.containers.exists(c, 'nvidia.com/gpu' in c.resources.?limits.orValue({}))`),
		Entry(nil, `quantity(object.spec.containers[1].resources.limits['nvidia.com/gpu']).isGreaterThan(quantity('1'))`),
		Entry(nil, `object.spec.priority + 1 == 6 && object.spec.ratio < 1 && !object.spec.hostPID && object.spec.nodeName == null`),
		Entry(nil, `oldObject == null && !has(object.status) && object.spec == object.spec && object.spec.containers[0].resources == {}`),
		Entry(nil, `object.spec.containers.map(c, c.image).join(',') == 'registry.example.com/a:1,b<'`),
		Entry(nil, `object.spec.containers[0].image.matches('^registry\\.') && object.metadata.name.find('[a-e]+') == 'eb'`),
		Entry(nil, `object.metadata.name.replace('w', 'd').split('e') == ['d', 'b'] && '%s'.format([object.metadata.name]).indexOf('b') == 2`),
		Entry(nil, `request.operation == 'CREATE' && sets.contains(request.userInfo.groups, ['b']) && request.userInfo.groups.indexOf('b') == 1`),
		Entry(nil, `request.userInfo.groups.join() == 'ab' && request.userInfo.groups.isSorted() && lists.range(3).distinct().sum() == 3`),
		Entry(nil, `namespaceObject.metadata.name == 'team-a' && namespaceObject.metadata.labels.tier == 'gold'`),
	)

	DescribeTable("does not compile", func(expression, cause string) {
		Expect((&condition.Set{}).Add("c", expression)).To(MatchError(ContainSubstring(cause)))
	},
		Entry(nil, "object.spec.", "line 1, column 13: Syntax error"),
		Entry(nil, "request.name", "must give true or false"),
		Entry(nil, "request.userInfo.name == 'a'", "undefined field 'name'"),
		Entry(nil, "authorizer.path('/').check('get').allowed()", "undeclared reference to 'authorizer'"),
		Entry(nil, "has(namespaceObject.metadata.annotations)", "undefined field 'annotations'"),
	)

	It("that fails does not match, unless another is false", func() {
		matches, err := compile("true", "object.spec.missing == 1").Match(input(pod))
		Expect(matches).To(BeFalse())
		Expect(err).To(MatchError(`condition "c1": no such key: missing`))
		Expect(compile("object.spec.missing == 1", "false").Match(input(pod))).To(BeFalse())
	})

	It("says when it needs an object that is not known", func() {
		Expect(compile("object.spec.hostPID").Match(input(""))).Error().To(MatchError(condition.ErrNoObject))
		Expect(compile("request.operation == 'CREATE'").Match(input(""))).To(BeTrue())
	})

	It("pays nothing for the parts of a large object that it does not read", func() {
		object := `{"type":"a","data":{"k":"` + strings.Repeat("x", 3<<20) + `"},"list":[` + strings.Repeat("{},", 500_000) + `{}]}`
		Expect(compile("object.type == 'b' || !has(object.data.k)").Match(input(object))).To(BeFalse())
	})

	DescribeTable("that is too costly matches, and takes little memory", func(expression string) {
		set, in := compile(expression), input(costlyObject())
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		matches, err := set.Match(in)
		runtime.ReadMemStats(&after)
		Expect(matches).To(BeTrue())
		Expect(err).To(MatchError(condition.ErrTooCostly))
		Expect(after.TotalAlloc - before.TotalAlloc).To(BeNumerically("<", 16<<20))
	}, func() (entries []TableEntry) {
		for _, expression := range costlyExpressions() {
			entries = append(entries, Entry(nil, expression))
		}
		return entries
	}())
})

func costlyObject() string {
	return `{"huge":"` + strings.Repeat("x", 1<<20) + `","long":"` + strings.Repeat("x", 60_000) + `","short":"` + strings.Repeat("x", 1500) +
		`","many":[` + strings.Repeat("{},", 500_000) + `{}],"some":[` + strings.Repeat("1,", 4000) + `1],"size":"1e999999999","deep":` +
		strings.Repeat(`{"a":`, 4000) + `"` + strings.Repeat("x", 200_000) + `"` + strings.Repeat("}", 4000) + `}`
}

// costlyExpressions would each be false, if they ever ended.
func costlyExpressions() []string {
	return []string{
		"object.many.exists(m, has(m.a))",
		"object.some.exists(a, object.some.exists(b, a != b))",
		"object.huge.replace('x', object.huge) == ''",
		"object.long.replace('', object.long) == ''",
		"object.long.matches('(x{1,30}){1,30}y')",
		"object.some.exists(a, object.short.find('(x|xx){1,200}y') != '')",
		"lists.range(1000).map(a, object.long).join() == ''",
		"'%s'.format([lists.range(1000).map(a, object.long)]) == ''",
		"sets.intersects(object.long.split(''), object.some)",
		"size(lists.range(1000000000)) == 0",
		"quantity(object.size).isLessThan(quantity('1'))",
		"object.deep != object.deep",
	}
}

// BenchmarkCostly measures the worst that a condition can cost a write.
func BenchmarkCostly(b *testing.B) {
	RegisterTestingT(b)
	for _, expression := range costlyExpressions() {
		b.Run(expression, func(b *testing.B) {
			b.ReportAllocs()
			for set, object := compile(expression), []byte(costlyObject()); b.Loop(); {
				_, _ = set.Match(condition.NewInput(condition.Review{Object: object}, "", nil))
			}
		})
	}
}
