{{- range $name, $it := include "rebut.workloads" . | fromJson }}
{{- if ($it.autoscaling).enabled }}
{{- if gt (int $it.autoscaling.minReplicas) (int $it.autoscaling.maxReplicas) }}
{{- fail (printf "The minReplicas of %s is above its maxReplicas." $name) }}
{{- end }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {{ include "rebut.metadata" (list $ $name) }}
spec:
  scaleTargetRef: {name: {{ $.Release.Name }}-{{ $name }}}
  minReplicaCount: {{ $it.autoscaling.minReplicas }}
  maxReplicaCount: {{ $it.autoscaling.maxReplicas }}
  pollingInterval: 5
  triggers:
    - type: nats-jetstream
      metadata:
        {{- if $.Values.nats.url }}
        natsServerMonitoringEndpoint: {{ required "Autoscaling on an external NATS needs nats.monitoring." $.Values.nats.monitoring | quote }}
        {{- else }}
        natsServerMonitoringEndpoint: {{ $.Release.Name }}-nats.{{ $.Release.Namespace }}.svc:8222
        {{- end }}
        account: {{ $.Values.nats.account | quote }}
        stream: rebut-work
        consumer: rebut-work-specialist-{{ $name }}
        lagThreshold: {{ $it.autoscaling.lag | quote }}
{{- end }}
{{- end }}
