package policyfile

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
)

// syntaxError places the parser's error about a part of a file on its line in the whole
// file. It also names the two causes that a person cannot see in an editor.
func syntaxError(err error, text []byte, linesBefore int) *lineError {
	parts := regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`).FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	message := "this is not valid YAML: " + parts[2]
	if parts[2] == "found character that cannot start any token" {
		message += ", such as a tab or a backtick"
	} else if before, _, found := bytes.Cut(text, []byte("\u00a0")); found {
		message += fmt.Sprintf("; line %d has a no-break space, which YAML does not take for a space", linesBefore+1+bytes.Count(before, []byte("\n")))
	}
	return &lineError{linesBefore + line, message}
}
