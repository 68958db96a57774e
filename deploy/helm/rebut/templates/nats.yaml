{{- range $server, $it := include "rebut.natsServers" . | fromJson }}
{{- $name := printf "%s-%s" $.Release.Name $server }}
{{- $labels := include "rebut.labels" (list $ $server) }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{ include "rebut.metadata" (list $ $server) }}
data:
  {{- toYaml $it.files | nindent 2 }}
---
apiVersion: v1
kind: Service
metadata: {{ include "rebut.metadata" (list $ $server) }}
spec:
  clusterIP: None
  # The servers must find each other before any of them is ready.
  publishNotReadyAddresses: true
  selector: {{ $labels }}
  ports: [{name: client, port: 4222}, {name: cluster, port: 6222}, {name: monitoring, port: 8222}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{ include "rebut.metadata" (list $ $server) }}
spec:
  serviceName: {{ $name }}
  replicas: {{ $it.replicas }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{ $labels }}
  template:
    metadata:
      labels: {{ $labels }}
      annotations:
        checksum/config: {{ toJson $it.files | sha256sum | quote }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      imagePullSecrets: {{ toJson $.Values.imagePullSecrets }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{ $labels }}
      securityContext: {{ include "rebut.podSecurity" 10001 }}
      containers:
        - name: nats
          image: {{ $.Values.nats.image | quote }}
          args:
            - --config=/etc/nats/nats.conf
            - --server_name=$(POD)
            - --addr=0.0.0.0
            - --port=4222
            - --http_port=8222
            - --jetstream
            - --store_dir=/data
            {{- if gt (int $it.replicas) 1 }}
            {{- $routes := list }}
            {{- range until (int $it.replicas) }}
            {{- $routes = append $routes (printf "nats://route:$(ROUTE_PASSWORD)@%s-%d.%s:6222" $name . $name) }}
            {{- end }}
            - --cluster_name=rebut
            - --cluster=nats://route:$(ROUTE_PASSWORD)@0.0.0.0:6222
            - --routes={{ join "," $routes }}
            {{- end }}
          env:
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            {{- if gt (int $it.replicas) 1 }}
            - {{ include "rebut.credential" (list $ "ROUTE_PASSWORD" "nats-route") }}
            {{- end }}
            {{- range $it.users }}
            - {{ include "rebut.credential" (list $ (print "NATS_PASSWORD_" (include "rebut.variable" .)) (print "nats-" .)) }}
            {{- end }}
          ports: [{name: client, containerPort: 4222}, {name: monitoring, containerPort: 8222}]
          startupProbe: {httpGet: {path: "/healthz?js-enabled-only=true", port: monitoring}, failureThreshold: 60}
          livenessProbe: {httpGet: {path: "/healthz?js-enabled-only=true", port: monitoring}, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /healthz, port: monitoring}, timeoutSeconds: 5}
          resources: {{ toJson $it.resources }}
          securityContext:
            {{- include "rebut.containerSecurity" . | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/nats, readOnly: true}
            - {name: data, mountPath: /data}
            {{- if $.Values.nats.tlsSecret }}
            - {name: tls, mountPath: /etc/tls, readOnly: true}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ $name }}}}
        {{- with $.Values.nats.tlsSecret }}
        - {name: tls, secret: {secretName: {{ quote . }}}}
        {{- end }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: {{ $it.storage }}}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{ include "rebut.metadata" (list $ $server) }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{ $labels }}
{{- end }}
