package webhookpath

import "strings"

const probeMark = "probe answered: registration "

// ProbeAnswer returns the answer to a probe that came by the path of a registration.
// It travels back to the prober as a warning on the admitted dry run.
func ProbeAnswer(registration string) string { return probeMark + registration }

// AnswerIn returns the registration that a ProbeAnswer names, or "" if a message
// from the API server holds none.
func AnswerIn(message string) (registration string) {
	_, rest, _ := strings.Cut(message, probeMark)
	if words := strings.Fields(rest); len(words) > 0 {
		return words[0]
	}
	return ""
}
