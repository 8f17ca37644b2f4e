{{- /*
Refuses the defaults of another release, which is what helm upgrade --reuse-values puts
in the place of values.yaml. No other template has to allow for a value that is missing.

Helm renders the deepest template first. This file must stay the deepest, so that the
user reads this advice, and not another template's complaint about a nil pointer.

In each release that changes a default or adds one, raise the number here and in values.yaml.
*/ -}}
{{- if ne (int .Values.defaultsRevision) 3 }}
{{- fail "These are the default values of another release of Sluice. Run helm upgrade with --reset-then-reuse-values, and not with --reuse-values. If your own values set defaultsRevision, remove it from them." }}
{{- end }}
