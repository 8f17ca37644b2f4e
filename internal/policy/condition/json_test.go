package condition

import (
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/cel-go/common/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// FuzzReader checks that a condition sees what Kubernetes' own decoder would show it.
func FuzzReader(f *testing.F) {
	f.Add([]byte(`{"a":[1,-0.5,1e3,9223372036854775808,"\u003c",null,true],"b":{"":{}}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		var r reader
		r.allow(len(text))
		got := r.NativeToValue(&node{json: text})

		var want any
		if !jsontext.Value(text).IsValid() || utiljson.Unmarshal(text, &want) != nil {
			return
		}
		if types.DefaultTypeAdapter.NativeToValue(want).Equal(got) != types.True && !r.exhausted {
			t.Fatalf("read %s as %v", text, got)
		}
	})
}
