package informers

import (
	"context"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

// listMetadata reads one page of a list, and decodes of each object's metadata only what a Read has
// fields for. A client's own List would first decode the whole page, which can take over 200 MiB.
func listMetadata[Read any](ctx context.Context, request *rest.Request, options metav1.ListOptions, keep func(*Read) metav1.ObjectMeta) (runtime.Object, error) {
	body, err := request.VersionedParams(&options, scheme.ParameterCodec).
		SetHeader("Accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1").Stream(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { _ = body.Close() }()

	readMetadata := json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, into *metav1.ObjectMeta) error {
		var read Read
		err := json.UnmarshalDecode(decoder, &read)
		*into = keep(&read)
		return err
	})
	// To look for duplicates, the decoder would remember every name, also in what it skips.
	page := &metav1.PartialObjectMetadataList{}
	return page, json.UnmarshalRead(body, page, json.WithUnmarshalers(readMetadata), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// identity is the metadata that every informer here keeps.
type identity struct {
	Name            string       `json:"name"`
	Namespace       string       `json:"namespace"`
	UID             types.UID    `json:"uid"`
	ResourceVersion string       `json:"resourceVersion"`
	Created         metav1.Time  `json:"creationTimestamp"`
	Deleted         *metav1.Time `json:"deletionTimestamp"`
}

func (i *identity) objectMeta() metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name: i.Name, Namespace: i.Namespace, UID: i.UID, ResourceVersion: i.ResourceVersion, CreationTimestamp: i.Created, DeletionTimestamp: i.Deleted,
	}
}
