package live

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"strings"
)

const (
	mark = "sluice answers "
	// Past 4,096 characters of warnings, the API server cuts each of them short.
	// This leaves room for a few warnings of other webhooks.
	maxWarning = 3400
	// maxPageBytes bounds what a client unpacks.
	maxPageBytes = 1 << 20
)

// Pack returns as many of some rows as fit in one warning. It calls pageOf for a page with only so many.
func Pack(rows int, pageOf func(rows int) *Usage) string {
	for {
		warning := pack(pageOf(rows))
		if len(warning) <= maxWarning || rows <= 1 {
			return warning
		}
		rows = max(1, rows*maxWarning/len(warning)*9/10)
	}
}

// Refuse returns the warning that says why a question is not answered.
func Refuse(why string, busy bool) string { return pack(&Usage{Refusal: why, Busy: busy}) }

func pack(page *Usage) string {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	_ = json.NewEncoder(zipper).Encode(page) // neither can fail on a buffer
	_ = zipper.Close()
	return mark + base64.StdEncoding.EncodeToString(packed.Bytes())
}

// Unpack returns nil and no error for a warning that is not an answer.
func Unpack(warning string) (*Usage, error) {
	text, ok := strings.CutPrefix(warning, mark)
	if !ok {
		return nil, nil
	}
	var page Usage
	unzipper, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(text)))
	if err == nil {
		err = json.NewDecoder(io.LimitReader(unzipper, maxPageBytes)).Decode(&page)
	}
	if err != nil {
		return nil, fmt.Errorf("the answer was cut short, probably by the warnings of other admission webhooks: %w", err)
	}
	return &page, nil
}
