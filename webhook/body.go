package webhook

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"sluice.dev/sluice/internal/policy"
)

const (
	// maxBody is far above the 12 MB that updating a 1 MB ConfigMap can send. A
	// lower bound would be a way round every limit under failurePolicy: Ignore.
	maxBody = 32 << 20

	// Bodies above smallBody queue for memory. Ordinary reviews never wait behind them.
	smallBody = 64 << 10

	// headSize is enough of a body to find who sent it.
	headSize = 2 << 10

	// Bodies up to mediumBody reuse a buffer of that size.
	mediumBody = 2 << 20

	bodyTimeout  = 10 * time.Second
	queueTimeout = 30 * time.Second // the longest that an API server waits for a webhook
)

// A fault is an HTTP error, which leaves the write to failurePolicy.
type fault struct {
	status  int
	message string
}

// A reader reads reviews within a bounded amount of memory and time.
type reader struct {
	queue         *queue
	small, medium sync.Pool // of *bytes.Buffer
}

func newReader() *reader {
	newBuffer := func() any { return new(bytes.Buffer) }
	return &reader{queue: newQueue(), small: sync.Pool{New: newBuffer}, medium: sync.Pool{New: newBuffer}}
}

// read passes a review to use. The write's Content is good only until use returns.
func (rd *reader) read(rw http.ResponseWriter, r *http.Request, use func(uid string, w *policy.Write) *fault) *fault {
	if f := checkHeaders(rw, r); f != nil {
		return f
	}

	size, pool := r.ContentLength, &rd.small
	switch {
	case size < 0:
		size, pool = maxBody, nil
	case size > mediumBody:
		pool = nil
	case size > smallBody:
		size, pool = mediumBody, &rd.medium
	}
	source := io.Reader(http.MaxBytesReader(rw, r.Body, maxBody))
	if size > smallBody {
		buffered := bufio.NewReaderSize(source, headSize)
		head, err := buffered.Peek(headSize)
		if err != nil && !errors.Is(err, io.EOF) {
			return faultOf(err)
		}
		user, namespace := senderOf(head)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), queueTimeout)
		defer cancel()
		leave, err := rd.queue.enter(ctx, user, namespace, size)
		defer leave()
		if err != nil {
			return &fault{http.StatusServiceUnavailable, "too many large reviews at once"}
		}
		source = buffered
		limitReading(rw)
	}

	var body *bytes.Buffer
	if pool == nil {
		body = new(bytes.Buffer)
	} else {
		body = pool.Get().(*bytes.Buffer)
		defer pool.Put(body)
		body.Reset()
	}
	body.Grow(int(size) + bytes.MinRead)
	if _, err := body.ReadFrom(source); err != nil {
		return faultOf(err)
	}
	uid, w, err := decodeReview(body.Bytes())
	if err != nil {
		return faultOf(err)
	}
	return use(uid, w)
}

func checkHeaders(rw http.ResponseWriter, r *http.Request) *fault {
	if r.Method != http.MethodPost {
		rw.Header().Set("Allow", http.MethodPost)
		return &fault{http.StatusMethodNotAllowed, "the method must be POST"}
	}
	if !isJSON(r.Header.Get("Content-Type")) {
		return &fault{http.StatusUnsupportedMediaType, "the content type must be " + jsonType}
	}
	if r.ContentLength > maxBody {
		return faultOf(&http.MaxBytesError{})
	}
	return nil
}

func isJSON(contentType string) bool {
	if contentType != jsonType { // as the API server writes it, which needs no parsing
		contentType, _, _ = mime.ParseMediaType(contentType)
	}
	return contentType == jsonType
}

func faultOf(err error) *fault {
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return &fault{http.StatusRequestEntityTooLarge, fmt.Sprintf("the review is over %d MiB", maxBody>>20)}
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return &fault{http.StatusRequestTimeout, "the review took over " + bodyTimeout.String() + " to arrive"}
	}
	return &fault{http.StatusBadRequest, "malformed review: " + err.Error()}
}

// limitReading gives the client bodyTimeout from now to send its body, and a
// little longer to take an error. controller-runtime's server sets no such limits.
func limitReading(rw http.ResponseWriter) {
	connection, deadline := http.NewResponseController(rw), time.Now().Add(bodyTimeout)
	_ = connection.SetReadDeadline(deadline) // fails only where there is no connection to stall
	_ = connection.SetWriteDeadline(deadline.Add(queueTimeout))
}

// senderOf finds whose review it is in the start of a body. The API server puts
// both fields before the objects. They only choose a lane, so either may be missing.
func senderOf(head []byte) (user, namespace string) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(head), lenient())
	for {
		token, err := dec.ReadToken()
		if err != nil {
			return "", namespace
		}
		// In an object, names and values are counted alike, so a value has an even count.
		if _, count := dec.StackIndex(dec.StackDepth()); token.Kind() != '"' || count%2 != 0 {
			continue
		}
		switch text := token.String(); dec.StackPointer() {
		case "/request/namespace":
			namespace = text
		case "/request/userInfo/username":
			return text, namespace
		}
	}
}
