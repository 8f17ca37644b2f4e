package webhook

// maxNesting is far below the decoder's bound, and far above any field that is read.
const maxNesting = 5000

// flatten overwrites each value that is nested deeper than maxNesting with a
// zero, and reports whether there was one.
//
// The API server and the decoder both stop at a depth of 10,000, but a review
// puts its object two levels down. An object at the very bound would so be
// stored but not decoded, and under failurePolicy: Ignore pass every limit.
func flatten(body []byte) (changed bool) {
	var depth, start int
	var inString, escaped bool
	for i, c := range body {
		switch {
		case escaped:
			escaped = false
		case inString:
			escaped, inString = c == '\\', c != '"'
		case c == '"':
			inString = true
		case c == '[' || c == '{':
			if depth++; depth == maxNesting {
				start = i
			}
		case c == ']' || c == '}':
			if depth--; depth == maxNesting-1 {
				for j := start; j < i; j++ {
					body[j] = ' '
				}
				body[i], changed = '0', true
			}
		}
	}
	return changed
}
