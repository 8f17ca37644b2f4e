package integration_test

import (
	"net/http"
)

// A waitRecorder notes the Retry-After header of each refusal that one sequential client gets.
type waitRecorder struct {
	next       http.RoundTripper
	retryAfter []string
}

func (r *waitRecorder) wrap(next http.RoundTripper) http.RoundTripper {
	r.next = next
	return r
}

func (r *waitRecorder) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := r.next.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusTooManyRequests {
		r.retryAfter = append(r.retryAfter, response.Header.Get("Retry-After"))
	}
	return response, err
}
