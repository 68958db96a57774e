# Rebut's settings, as in the operator's file. Every pod gets them, so put no secret here.
config: {}
#   gateway: {url: "https://rebut.example.com", repositories: ["https://github.com/example/*"]}
#   delivery: {repositories: ["https://github.com/example/*"]}

# A Secret of your own with the keys nats-NAME (one for each service, role and subscriber), nats-route, nats-relay,
# mongodb and gateway-token. If empty, the chart makes one. Set it when you deploy by `helm template` or Argo CD.
# Start each NATS password with a letter, or NATS may read a number.
credentialsSecret: ""
imagePullSecrets: []

# What every service and role gets, unless its own entry below says otherwise.
defaults:
  # Build it from deploy/Dockerfile, and push it to your own registry.
  image: rebut:0.1.0
  replicas: 1
  # A Secret whose keys become this workload's variables, such as ANTHROPIC_API_KEY or GITHUB_TOKEN.
  secret: ""
  env: {}
  resources:
    requests: {cpu: 50m, memory: 192Mi}
    limits: {memory: 1Gi}
  # After SIGTERM, how long work in flight may take to finish. What is left is handed back.
  drainSeconds: 25
  # Whether it may reach public addresses, and further NetworkPolicy egress rules.
  internet: false
  egress: []
  nodeSelector: {}
  tolerations: []

services:
  orchestrator: {replicas: 2}
  gateway: {replicas: 2}
  priors: {}
  context: {internet: true}
  delivery: {internet: true}
  # Runs only with a `secret`, whose keys are REBUT_NOTIFIER__ADDRESSES__NAME. It is then the subscriber `notifier`.
  notifier: {internet: true}
  verifier:
    internet: true
    drainSeconds: 300
    resources:
      requests: {cpu: "1", memory: 1Gi}
      limits: {memory: 8Gi}

# What every role gets, over `defaults`.
specialists:
  # A model SPEC, such as anthropic:MODEL. Rebut never picks one by itself.
  model: ""
  internet: true
  # A turn that is cut off is charged for its calls and taken again.
  drainSeconds: 600
  resources:
    limits: {memory: 4Gi}
  # Needs KEDA. `lag` is the number of waiting and running turns for each replica.
  autoscaling: {enabled: false, minReplicas: 0, maxReplicas: 4, lag: 4}

# One Deployment each. An entry takes the same keys as `specialists`.
roles:
  build-engineer: {}
  codebase-researcher: {}
  requirements-synthesizer: {}
  ambiguity-reviewer: {}
  risk-reviewer: {}
  test-engineer: {}
  implementer: {}
  acceptance-reviewer: {}
  test-coverage-reviewer: {}
  security-analyst: {}
  performance-reviewer: {}
  maintainability-reviewer: {}
  technical-writer: {}
  visualization-specialist: {}
  evidence-verifier: {}
  readiness-reviewer: {}
  mediator: {}
  juror: {}
  # The roles that repositories define for themselves.
  team: {}

# What bubblewrap needs on specialists and verifiers, beyond the restricted Pod Security level.
# Their nodes need Linux 6.3, and containerd 2 or CRI-O 1.25.
sandbox:
  seccompProfile: {type: Unconfined}
  # No default fits every node, as a kubelet refuses a pod whose named profile it lacks.
  # On Ubuntu 24.04 or later, load deploy/apparmor/rebut-sandbox: {type: Localhost, localhostProfile: rebut-sandbox}
  appArmorProfile: {type: Unconfined}
  procMount: Unmasked

nats:
  # An external server, which must have the users in files/users.conf, and should sync as files/nats.conf does.
  # If empty, NATS is bundled.
  url: ""
  # Whether the keys nats-SERVICE and nats-ROLE in `credentialsSecret` hold credentials files, for an external server.
  credentialsFiles: false
  # A Secret with tls.crt, tls.key and ca.crt, with which the bundled servers encrypt all their traffic. The certificate
  # must name RELEASE-nats and RELEASE-events. With replicas, it must name *.RELEASE-nats and be fit for a client too.
  tlsSecret: ""
  # A Secret whose ca.crt Rebut trusts for tls://. If empty, it trusts that of `tlsSecret`, or else the image's.
  caSecret: ""
  # Where KEDA finds an external server's monitoring endpoint (HOST:PORT), and the account that Rebut's users are in.
  monitoring: ""
  account: $G
  # The copies of each stream, and the number of bundled servers: 1, 3 or 5.
  replicas: 1
  image: nats:2.15-alpine
  storage: 20Gi
  resources:
    requests: {cpu: 100m, memory: 256Mi}

# The NATS server RELEASE-events, where each subscriber has an account with a copy of the events. It is not the bus.
events:
  # Their users, each with the password nats-NAME. Give every tool its own. With none, there is no such server.
  subscribers: [subscriber]
  # A copy takes up to `config.nats.subscriber_mib`, by default 1 GiB. NATS uses three quarters of its volume.
  storage: 10Gi
  resources:
    requests: {cpu: 50m, memory: 128Mi}

mongodb:
  # A Secret whose key `url` is an external server's connection string. If empty, one server is bundled, for a trial.
  urlSecret: ""
  image: mongo:8.0
  storage: 10Gi
  resources:
    requests: {cpu: 100m, memory: 512Mi}

networkPolicy:
  enabled: true
  # Who may read metrics (Prometheus, KEDA), and who may subscribe to events. Both are lists of NetworkPolicy peers.
  monitoring:
    - namespaceSelector:
        matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [monitoring, keda]}]
  subscribers: []
