{{- if .Values.networkPolicy.enabled }}
{{- $nats := printf "{podSelector: {matchLabels: %s}}" (include "rebut.labels" (list $ "nats")) }}
{{- $dns := "{ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]}" }}
{{- $subscribers := include "rebut.subscribers" . | fromJsonArray }}
{{- range $name, $it := include "rebut.workloads" . | fromJson }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{ include "rebut.metadata" (list $ $name) }}
spec:
  podSelector:
    matchLabels: {{ include "rebut.labels" (list $ $name) }}
  policyTypes: [Ingress, Egress]
  ingress:
    {{- with $.Values.networkPolicy.monitoring }}
    - {from: {{ toJson . }}, ports: [{port: probes}]}
    {{- end }}
    {{- if eq $name "gateway" }}
    - ports: [{port: http}]
    {{- end }}
  egress:
    - {{ $dns }}
    {{- if ne $name "notifier" }}
    {{- /* A policy cannot name a host, so an external server is known only by its usual port. */}}
    - ports: [{port: 4222}]
      {{- if not $.Values.nats.url }}
      to: [{{ $nats }}]
      {{- end }}
    {{- end }}
    {{- if and (has $name (list "orchestrator" "notifier")) $subscribers }}
    - {to: [{podSelector: {matchLabels: {{ include "rebut.labels" (list $ "events") }}}}], ports: [{port: 4222}]}
    {{- end }}
    {{- if has $name (list "orchestrator" "priors") }}
    - ports: [{port: 27017}]
      {{- if not $.Values.mongodb.urlSecret }}
      to: [{podSelector: {matchLabels: {{ include "rebut.labels" (list $ "mongodb") }}}}]
      {{- end }}
    {{- end }}
    {{- if $it.internet }}
    - to:
        - ipBlock: {cidr: 0.0.0.0/0, except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]}
    {{- end }}
    {{- range $it.egress }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
{{- if not .Values.nats.url }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{ include "rebut.metadata" (list $ "nats") }}
spec:
  podSelector:
    matchLabels: {{ include "rebut.labels" (list $ "nats") }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 4222}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: rebut, app.kubernetes.io/instance: {{ quote .Release.Name }}}
    - {from: [{{ $nats }}], ports: [{port: 6222}]}
    {{- with .Values.networkPolicy.monitoring }}
    - {from: {{ toJson . }}, ports: [{port: 8222}]}
    {{- end }}
  egress:
    - {{ $dns }}
    - {to: [{{ $nats }}], ports: [{port: 6222}]}
{{- end }}
{{- if $subscribers }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{ include "rebut.metadata" (list $ "events") }}
spec:
  podSelector:
    matchLabels: {{ include "rebut.labels" (list $ "events") }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 4222}]
      from:
        - podSelector: {matchLabels: {{ include "rebut.labels" (list $ "orchestrator") }}}
        - podSelector: {matchLabels: {{ include "rebut.labels" (list $ "notifier") }}}
        {{- range .Values.networkPolicy.subscribers }}
        - {{ toJson . }}
        {{- end }}
    {{- with .Values.networkPolicy.monitoring }}
    - {from: {{ toJson . }}, ports: [{port: 8222}]}
    {{- end }}
{{- end }}
{{- if not .Values.mongodb.urlSecret }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{ include "rebut.metadata" (list $ "mongodb") }}
spec:
  podSelector:
    matchLabels: {{ include "rebut.labels" (list $ "mongodb") }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 27017}]
      from:
        - podSelector: {matchLabels: {{ include "rebut.labels" (list $ "orchestrator") }}}
        - podSelector: {matchLabels: {{ include "rebut.labels" (list $ "priors") }}}
{{- end }}
{{- end }}
