{{/* Every service and role by name, with its defaults filled in, as JSON. */}}
{{- define "rebut.workloads" -}}
{{- $all := dict -}}
{{- range $name, $own := .Values.services -}}
  {{- $_ := set $all $name (mergeOverwrite (deepCopy $.Values.defaults) $own (dict "service" $name)) -}}
{{- end -}}
{{- if not (.Values.services.notifier).secret }}{{ $_ := unset $all "notifier" }}{{ end -}}
{{- range $name, $own := .Values.roles -}}
  {{- $role := mergeOverwrite (deepCopy $.Values.defaults) (deepCopy $.Values.specialists) $own -}}
  {{- $_ := set $all $name (set $role "service" "specialist") -}}
{{- end -}}
{{- toJson $all -}}
{{- end -}}

{{/* Takes (list $ COMPONENT). */}}
{{- define "rebut.labels" -}}
{{- toJson (dict
  "app.kubernetes.io/name" "rebut"
  "app.kubernetes.io/instance" (first .).Release.Name
  "app.kubernetes.io/component" (last .)) -}}
{{- end -}}

{{/* Takes (list $ COMPONENT). */}}
{{- define "rebut.metadata" -}}
{{- printf "{name: %s-%s, labels: %s}" (first .).Release.Name (last .) (include "rebut.labels" .) -}}
{{- end -}}

{{- define "rebut.credentialsSecret" -}}
{{- .Values.credentialsSecret | default (printf "%s-credentials" .Release.Name) -}}
{{- end -}}

{{/* Takes (list $ VARIABLE KEY). */}}
{{- define "rebut.credential" -}}
{{- $secret := include "rebut.credentialsSecret" (first .) -}}
{{- toJson (dict "name" (index . 1) "valueFrom" (dict "secretKeyRef" (dict "name" $secret "key" (last .)))) -}}
{{- end -}}

{{/* Takes a user id. */}}
{{- define "rebut.podSecurity" -}}
{runAsNonRoot: true, runAsUser: {{ . }}, runAsGroup: {{ . }}, fsGroup: {{ . }}, seccompProfile: {type: RuntimeDefault}}
{{- end -}}

{{- define "rebut.containerSecurity" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end -}}
