{{/* The users of the bus, with spaces between them. */}}
{{- define "rebut.natsUsers" -}}
{{- regexFindAll "user: [a-z-]+" (.Files.Get "files/users.conf") -1 | join " " | replace "user: " "" -}}
{{- end -}}

{{/* The users of the subscribers' server, as a JSON list. */}}
{{- define "rebut.subscribers" -}}
{{- $own := empty (.Values.services.notifier).secret | ternary (list) (list "notifier") -}}
{{- concat .Values.events.subscribers $own | uniq | toJson -}}
{{- end -}}

{{/* Takes a name, and gives it as part of a variable's. */}}
{{- define "rebut.variable" -}}
{{- upper . | replace "-" "_" -}}
{{- end -}}

{{- define "rebut.natsScheme" -}}
{{- .Values.nats.tlsSecret | empty | ternary "nats" "tls" -}}
{{- end -}}

{{/* The settings of a server's listener. */}}
{{- define "rebut.natsTls" -}}
tls {cert_file: "/etc/tls/tls.crt", key_file: "/etc/tls/tls.key", ca_file: "/etc/tls/ca.crt"}
{{- end -}}

{{/* The bus's configuration. Routes between its servers are encrypted whenever clients are. */}}
{{- define "rebut.busConfig" -}}
{{ .Files.Get "files/nats.conf" }}
{{- if .Values.nats.tlsSecret }}
{{ include "rebut.natsTls" . }}
{{- if gt (int .Values.nats.replicas) 1 }}
cluster { {{ include "rebut.natsTls" . }} }
{{- end }}
{{- end }}
{{- end -}}

{{/* The configuration of the subscribers' server. Each has an account of its own, so that it can harm no other. */}}
{{- define "rebut.eventsConfig" -}}
include subscriber.conf
jetstream {sync_interval: always}
accounts {
{{- range include "rebut.subscribers" . | fromJsonArray }}
  {{ quote . }}: {jetstream: enabled, limits: {max_connections: 1000}, users: [
    {user: {{ quote . }}, password: $NATS_PASSWORD_{{ include "rebut.variable" . }}, permissions: $SUBSCRIBER}
    {user: relay-{{ . }}, password: $NATS_PASSWORD_RELAY}
  ]}
{{- end }}
}
{{- if .Values.nats.tlsSecret }}
{{ include "rebut.natsTls" . }}
{{- end }}
{{- end -}}

{{/* The bundled NATS servers by name, as JSON: the bus, and the one that subscribers use. */}}
{{- define "rebut.natsServers" -}}
{{- $all := dict }}
{{- $users := include "rebut.natsUsers" . | splitList " " }}
{{- if not .Values.nats.url }}
{{- $files := dict "nats.conf" (include "rebut.busConfig" .) "users.conf" (.Files.Get "files/users.conf") }}
{{- $_ := set $all "nats" (merge (dict "files" $files "users" $users) .Values.nats) }}
{{- end }}
{{- with include "rebut.subscribers" . | fromJsonArray }}
{{- range . }}
{{- if or (has . (concat $users (list "route" "relay"))) (hasPrefix "relay-" .) }}
{{- fail (printf "A subscriber cannot be named %s, as Rebut has such a user." .) }}
{{- end }}
{{- end }}
{{- $files := dict "nats.conf" (include "rebut.eventsConfig" $) "subscriber.conf" ($.Files.Get "files/subscriber.conf") }}
{{- $_ := set $all "events" (merge (dict "files" $files "users" (append . "relay") "replicas" 1) $.Values.events) }}
{{- end }}
{{- toJson $all -}}
{{- end -}}
