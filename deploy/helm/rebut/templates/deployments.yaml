{{- $release := .Release.Name }}
{{- $scheme := include "rebut.natsScheme" . }}
{{- $authority := .Values.nats.caSecret | default .Values.nats.tlsSecret }}
{{- if and .Values.nats.credentialsFiles (not (and .Values.nats.url .Values.credentialsSecret)) }}
{{- fail "nats.credentialsFiles needs nats.url and credentialsSecret." }}
{{- end }}
{{- if and (eq .Values.sandbox.procMount "Unmasked") (semverCompare "<1.33.0-0" .Capabilities.KubeVersion.Version) }}
{{- fail "The sandbox needs Kubernetes 1.33 or later, for `procMount: Unmasked` and `hostUsers: false`." }}
{{- end }}
{{- range $name, $it := include "rebut.workloads" . | fromJson }}
{{- $labels := include "rebut.labels" (list $ $name) }}
{{- $sandboxed := has $it.service (list "specialist" "verifier") }}
{{- $hasFile := and $.Values.nats.credentialsFiles (ne $name "notifier") }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{ include "rebut.metadata" (list $ $name) }}
spec:
  {{- if not ($it.autoscaling).enabled }}
  replicas: {{ $it.replicas }}
  {{- end }}
  selector:
    matchLabels: {{ $labels }}
  template:
    metadata:
      labels: {{ $labels }}
      annotations:
        checksum/config: {{ toJson $.Values.config | sha256sum | quote }}
        prometheus.io/scrape: "true"
        prometheus.io/port: "9420"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- if and $sandboxed (eq $.Values.sandbox.procMount "Unmasked") }}
      hostUsers: false
      {{- end }}
      imagePullSecrets: {{ toJson $.Values.imagePullSecrets }}
      nodeSelector: {{ toJson $it.nodeSelector }}
      tolerations: {{ toJson $it.tolerations }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{ $labels }}
      terminationGracePeriodSeconds: {{ add $it.drainSeconds 15 }}
      securityContext: {{ include "rebut.podSecurity" 10001 }}
      containers:
        - name: rebut
          image: {{ $it.image | quote }}
          args: [serve, {{ $name }}]
          env:
            - {name: REBUT_CONFIG, value: /etc/rebut/config.toml}
            - {name: REBUT_CACHE, value: /var/cache/rebut}
            - {name: REBUT_SERVE__HOST, value: 0.0.0.0}
            - {name: REBUT_SERVE__DRAIN_SECONDS, value: {{ $it.drainSeconds | quote }}}
            - {name: REBUT_NATS__URL, value: {{ $.Values.nats.url | default (printf "%s://%s-nats:4222" $scheme $release) | quote }}}
            {{- if $hasFile }}
            - {name: REBUT_NATS__CREDENTIALS__{{ include "rebut.variable" $name }}, value: /etc/nats-user/user.creds}
            {{- else }}
            - {{ include "rebut.credential" (list $ (print "REBUT_NATS__PASSWORDS__" (include "rebut.variable" $name)) (print "nats-" $name)) }}
            {{- end }}
            {{- if $authority }}
            - {name: REBUT_NATS__CA_FILE, value: /etc/nats-ca/ca.crt}
            {{- end }}
            {{- if eq $name "orchestrator" }}
            - {name: REBUT_NATS__REPLICAS, value: {{ $.Values.nats.replicas | quote }}}
            {{- range include "rebut.subscribers" $ | fromJsonArray }}
            - {name: REBUT_NATS__SUBSCRIBERS__{{ include "rebut.variable" . }}, value: "{{ $scheme }}://{{ $release }}-events:4222"}
            - {{ include "rebut.credential" (list $ (print "REBUT_NATS__PASSWORDS__RELAY_" (include "rebut.variable" .)) "nats-relay") }}
            {{- end }}
            {{- end }}
            {{- if eq $name "notifier" }}
            - {name: REBUT_NATS__SUBSCRIBERS__NOTIFIER, value: "{{ $scheme }}://{{ $release }}-events:4222"}
            {{- with ($.Values.config.notifier).page | default ($.Values.config.gateway).url }}
            - {name: REBUT_NOTIFIER__PAGE, value: {{ quote . }}}
            {{- end }}
            {{- end }}
            {{- if has $name (list "orchestrator" "priors") }}
            {{- if $.Values.mongodb.urlSecret }}
            - {name: REBUT_MONGODB__URL, valueFrom: {secretKeyRef: {name: {{ $.Values.mongodb.urlSecret | quote }}, key: url}}}
            {{- else }}
            - {{ include "rebut.credential" (list $ "MONGODB_PASSWORD" "mongodb") }}
            - {name: REBUT_MONGODB__URL, value: "mongodb://rebut:$(MONGODB_PASSWORD)@{{ $release }}-mongodb:27017"}
            {{- end }}
            {{- end }}
            {{- if eq $name "gateway" }}
            - {name: REBUT_GATEWAY__HOST, value: 0.0.0.0}
            - {{ include "rebut.credential" (list $ "REBUT_GATEWAY__TOKENS" "gateway-token") }}
            {{- end }}
            {{- if $it.model }}
            - {name: REBUT_MODEL, value: {{ $it.model | quote }}}
            {{- else if and (eq $it.service "specialist") (not (or $.Values.config.model $.Values.config.models)) }}
            {{- fail (printf "The role %s has no model. Set specialists.model, or roles.%s.model." $name $name) }}
            {{- end }}
            {{- range $variable, $value := $it.env }}
            - {name: {{ $variable | quote }}, value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}}
            {{- end }}
          {{- with $it.secret }}
          envFrom: [{secretRef: {name: {{ quote . }}}}]
          {{- end }}
          ports:
            - {name: probes, containerPort: 9420}
            {{- if eq $name "gateway" }}
            - {name: http, containerPort: 8420}
            {{- end }}
          startupProbe: {httpGet: {path: /healthz, port: probes}, periodSeconds: 2, timeoutSeconds: 10, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /healthz, port: probes}, periodSeconds: 20, timeoutSeconds: 10}
          readinessProbe: {httpGet: {path: /readyz, port: probes}, periodSeconds: 5, timeoutSeconds: 5}
          resources: {{ toJson $it.resources }}
          securityContext:
            {{- include "rebut.containerSecurity" . | nindent 12 }}
            {{- if $sandboxed }}
            {{- toYaml $.Values.sandbox | nindent 12 }}
            {{- end }}
          volumeMounts:
            - {name: config, mountPath: /etc/rebut, readOnly: true}
            - {name: cache, mountPath: /var/cache/rebut}
            - {name: tmp, mountPath: /tmp}
            {{- if $authority }}
            - {name: nats-ca, mountPath: /etc/nats-ca, readOnly: true}
            {{- end }}
            {{- if $hasFile }}
            - {name: nats-user, mountPath: /etc/nats-user, readOnly: true}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ $release }}-config}}
        - {name: cache, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        {{- with $authority }}
        - {name: nats-ca, secret: {secretName: {{ quote . }}, items: [{key: ca.crt, path: ca.crt}]}}
        {{- end }}
        {{- if $hasFile }}
        - {name: nats-user, secret: {secretName: {{ quote $.Values.credentialsSecret }}, items: [{key: nats-{{ $name }}, path: user.creds}]}}
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{ include "rebut.metadata" (list $ $name) }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{ $labels }}
{{- end }}
