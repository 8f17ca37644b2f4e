{{- /* Refuses values that would install, and then not work. */ -}}

{{- $ports := list (include "sluice.webhookPort" . | int) (int .Values.metrics.port) (int .Values.health.port) }}
{{- if ne (len (uniq $ports)) 3 }}
{{- fail "webhook.port, metrics.port and health.port must differ." }}
{{- end }}
{{- if eq (int .Values.service.port) (int .Values.metrics.port) }}
{{- fail "service.port and metrics.port must differ." }}
{{- end }}
{{- range $kubelet := list 10248 10250 }}
{{- if and $.Values.hostNetwork (has $kubelet $ports) }}
{{- fail (printf "With hostNetwork, port %d is the kubelet's. Choose another for webhook.port, metrics.port or health.port." $kubelet) }}
{{- end }}
{{- end }}

{{- if .Values.valkey.enabled }}
{{- range $value := list "url" "existingSecret" "caSecret" "clientCertSecret" }}
{{- if get $.Values.store $value }}
{{- fail (printf "store.%s is for a store of your own, and valkey.enabled runs one for you. Set only one of them." $value) }}
{{- end }}
{{- end }}
{{- if or (eq .Values.dnsPolicy "Default") (and .Values.hostNetwork (eq .Values.dnsPolicy "ClusterFirst")) }}
{{- fail "valkey.enabled needs the cluster's DNS, which this dnsPolicy does not use. Leave dnsPolicy empty." }}
{{- end }}
{{- if and .Values.hostNetwork .Values.networkPolicy.enabled (not .Values.networkPolicy.valkeyFrom) }}
{{- fail "With hostNetwork, Sluice calls Valkey from its node's address, which the NetworkPolicy would refuse. List the nodes' addresses in networkPolicy.valkeyFrom." }}
{{- end }}
{{- end }}

{{- with .Values.store }}
{{- if and (gt (int $.Values.replicaCount) 1) (not (include "sluice.hasSharedStore" $)) (not .allowPerReplicaLimits) }}
{{- fail "replicaCount above 1 needs valkey.enabled or store.url: with no shared store, each replica would admit the full limit. Set store.allowPerReplicaLimits to accept that." }}
{{- end }}
{{- if regexMatch "://[^@]*:.*@" .url }}
{{- fail "store.url holds a password, which the pod's arguments would show. Put it in store.existingSecret." }}
{{- end }}
{{- if and .url (not (regexMatch "^(valkey|redis)s?://[^/?]" .url)) }}
{{- fail "store.url is malformed: write valkey://host:port, or redis://; or valkeys:// or rediss:// for TLS." }}
{{- end }}
{{- if contains "=" (regexReplaceAll "[?&](addr|master_set)=" .url "") }}
{{- fail "store.url may have only the parameters addr and master_set. A password goes in store.existingSecret." }}
{{- end }}
{{- range $secret := list "caSecret" "clientCertSecret" }}
{{- if and (get $.Values.store $secret) (not (regexMatch "^(valkey|redis)s://" $.Values.store.url)) }}
{{- fail (printf "store.%s needs a store.url with TLS: write valkeys:// or rediss://." $secret) }}
{{- end }}
{{- end }}
{{- end }}

{{- if and .Values.webhook.clientAuth.commonName (not .Values.webhook.clientAuth.caSecret) }}
{{- fail "webhook.clientAuth.commonName needs webhook.clientAuth.caSecret." }}
{{- end }}
