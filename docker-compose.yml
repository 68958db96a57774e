# Rebut as a cluster on one machine. `deploy/make-env >> .env` makes the passwords; see docs/deploying.md.
name: rebut

x-environment: &environment
  REBUT_NATS__URL: nats://nats:4222
  REBUT_CACHE: /var/cache/rebut
  REBUT_CONFIG: /etc/rebut/config.toml

x-rebut: &rebut
  image: rebut:0.1.0
  build: {context: ., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  stop_grace_period: 40s
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges]
  volumes: [/var/cache/rebut, /tmp, "${REBUT_CONFIG:-./deploy/config.toml}:/etc/rebut/config.toml:ro"]
  healthcheck:
    test: [CMD, python3, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:9420/readyz')"]
    start_period: 60s

# What bubblewrap needs to make its namespaces, and to mount /proc in them.
x-sandbox: &sandbox
  security_opt:
    - no-new-privileges
    - seccomp=unconfined
    - apparmor=${APPARMOR_PROFILE:-unconfined}
    - systempaths=unconfined

services:
  orchestrator:
    <<: *rebut
    command: [serve, orchestrator]
    networks: [default, store]
    environment:
      <<: *environment
      REBUT_NATS__PASSWORDS__ORCHESTRATOR: &orchestrator ${NATS_PASSWORD_ORCHESTRATOR:?Run deploy/make-env >> .env}
      REBUT_NATS__SUBSCRIBERS__SUBSCRIBER: nats://events:4222
      REBUT_NATS__PASSWORDS__RELAY_SUBSCRIBER: &relay ${NATS_PASSWORD_RELAY:?Run deploy/make-env >> .env}
      REBUT_NATS__SUBSCRIBERS__NOTIFIER: nats://events:4222
      REBUT_NATS__PASSWORDS__RELAY_NOTIFIER: *relay
      REBUT_MONGODB__URL: &mongodb mongodb://rebut:${MONGODB_PASSWORD:?}@mongodb:27017

  # Every role, each as its own NATS user. To keep one from the others, move it and its password to a copy of this
  # entry: `command: [serve, ROLE...]` names the roles of each.
  specialist:
    <<: [*sandbox, *rebut]
    command: [serve, specialist]
    environment:
      <<: *environment
      REBUT_NATS__PASSWORDS__ACCEPTANCE_REVIEWER: &acceptance-reviewer ${NATS_PASSWORD_ACCEPTANCE_REVIEWER:?}
      REBUT_NATS__PASSWORDS__AMBIGUITY_REVIEWER: &ambiguity-reviewer ${NATS_PASSWORD_AMBIGUITY_REVIEWER:?}
      REBUT_NATS__PASSWORDS__BUILD_ENGINEER: &build-engineer ${NATS_PASSWORD_BUILD_ENGINEER:?}
      REBUT_NATS__PASSWORDS__CODEBASE_RESEARCHER: &codebase-researcher ${NATS_PASSWORD_CODEBASE_RESEARCHER:?}
      REBUT_NATS__PASSWORDS__EVIDENCE_VERIFIER: &evidence-verifier ${NATS_PASSWORD_EVIDENCE_VERIFIER:?}
      REBUT_NATS__PASSWORDS__IMPLEMENTER: &implementer ${NATS_PASSWORD_IMPLEMENTER:?}
      REBUT_NATS__PASSWORDS__JUROR: &juror ${NATS_PASSWORD_JUROR:?}
      REBUT_NATS__PASSWORDS__MAINTAINABILITY_REVIEWER: &maintainability-reviewer ${NATS_PASSWORD_MAINTAINABILITY_REVIEWER:?}
      REBUT_NATS__PASSWORDS__MEDIATOR: &mediator ${NATS_PASSWORD_MEDIATOR:?}
      REBUT_NATS__PASSWORDS__PERFORMANCE_REVIEWER: &performance-reviewer ${NATS_PASSWORD_PERFORMANCE_REVIEWER:?}
      REBUT_NATS__PASSWORDS__READINESS_REVIEWER: &readiness-reviewer ${NATS_PASSWORD_READINESS_REVIEWER:?}
      REBUT_NATS__PASSWORDS__REQUIREMENTS_SYNTHESIZER: &requirements-synthesizer ${NATS_PASSWORD_REQUIREMENTS_SYNTHESIZER:?}
      REBUT_NATS__PASSWORDS__RISK_REVIEWER: &risk-reviewer ${NATS_PASSWORD_RISK_REVIEWER:?}
      REBUT_NATS__PASSWORDS__SECURITY_ANALYST: &security-analyst ${NATS_PASSWORD_SECURITY_ANALYST:?}
      REBUT_NATS__PASSWORDS__TECHNICAL_WRITER: &technical-writer ${NATS_PASSWORD_TECHNICAL_WRITER:?}
      REBUT_NATS__PASSWORDS__TEST_COVERAGE_REVIEWER: &test-coverage-reviewer ${NATS_PASSWORD_TEST_COVERAGE_REVIEWER:?}
      REBUT_NATS__PASSWORDS__TEST_ENGINEER: &test-engineer ${NATS_PASSWORD_TEST_ENGINEER:?}
      REBUT_NATS__PASSWORDS__VISUALIZATION_SPECIALIST: &visualization-specialist ${NATS_PASSWORD_VISUALIZATION_SPECIALIST:?}
      REBUT_NATS__PASSWORDS__TEAM: &team ${NATS_PASSWORD_TEAM:?}
      REBUT_MODEL: ${REBUT_MODEL:?Name a model, such as anthropic:MODEL}
      REBUT_CHALLENGER_MODEL:
      ANTHROPIC_API_KEY:
      ANTHROPIC_BASE_URL:
      OPENAI_API_KEY:
      OPENAI_BASE_URL:

  verifier:
    <<: [*sandbox, *rebut]
    command: [serve, verifier]
    environment:
      <<: *environment
      REBUT_NATS__PASSWORDS__VERIFIER: &verifier ${NATS_PASSWORD_VERIFIER:?}

  priors:
    <<: *rebut
    command: [serve, priors]
    networks: [default, store]
    environment:
      <<: *environment
      REBUT_NATS__PASSWORDS__PRIORS: &priors ${NATS_PASSWORD_PRIORS:?}
      REBUT_MONGODB__URL: *mongodb

  delivery:
    <<: *rebut
    command: [serve, delivery]
    environment:
      <<: *environment
      REBUT_NATS__PASSWORDS__DELIVERY: &delivery ${NATS_PASSWORD_DELIVERY:?}
      REBUT_GITHUB__TOKEN:
      REBUT_GITHUB__PRIVATE_KEY:
      REBUT_GITLAB__TOKEN:
      REBUT_GITEA__TOKEN:

  context:
    <<: *rebut
    command: [serve, context]
    environment:
      <<: *environment
      REBUT_NATS__PASSWORDS__CONTEXT: &context ${NATS_PASSWORD_CONTEXT:?}
      REBUT_CONTEXT__JIRA__TOKEN:
      REBUT_CONTEXT__CONFLUENCE__TOKEN:

  gateway:
    <<: *rebut
    command: [serve, gateway]
    ports: ["127.0.0.1:8420:8420"]
    environment:
      <<: *environment
      REBUT_NATS__PASSWORDS__GATEWAY: &gateway ${NATS_PASSWORD_GATEWAY:?}
      REBUT_GATEWAY__HOST: 0.0.0.0
      REBUT_GATEWAY__TOKENS: ${REBUT_GATEWAY__TOKENS:?}
      REBUT_GATEWAY__GITHUB_SECRET:
      REBUT_GATEWAY__GITLAB_SECRET:
      REBUT_GATEWAY__GITEA_SECRET:

  # Starts only with COMPOSE_PROFILES=notifier in .env, beside at least one of these addresses.
  notifier:
    <<: *rebut
    command: [serve, notifier]
    profiles: [notifier]
    environment:
      <<: *environment
      REBUT_NATS__SUBSCRIBERS__NOTIFIER: nats://events:4222
      REBUT_NATS__PASSWORDS__NOTIFIER: &notifier ${NATS_PASSWORD_NOTIFIER:?Run deploy/make-env >> .env}
      REBUT_NOTIFIER__ADDRESSES__SLACK:
      REBUT_NOTIFIER__ADDRESSES__TEAMS:
      REBUT_NOTIFIER__ADDRESSES__LINE:
      REBUT_NOTIFIER__ADDRESSES__MAIL:

  nats:
    image: nats:2.15-alpine
    command: [--config=/etc/nats/nats.conf, --addr=0.0.0.0, --port=4222, --jetstream, --store_dir=/data]
    restart: unless-stopped
    volumes:
      - nats:/data
      - ./deploy/helm/rebut/files/nats.conf:/etc/nats/nats.conf:ro
      - ./deploy/helm/rebut/files/users.conf:/etc/nats/users.conf:ro
    environment:
      NATS_PASSWORD_ORCHESTRATOR: *orchestrator
      NATS_PASSWORD_VERIFIER: *verifier
      NATS_PASSWORD_PRIORS: *priors
      NATS_PASSWORD_DELIVERY: *delivery
      NATS_PASSWORD_CONTEXT: *context
      NATS_PASSWORD_GATEWAY: *gateway
      NATS_PASSWORD_ACCEPTANCE_REVIEWER: *acceptance-reviewer
      NATS_PASSWORD_AMBIGUITY_REVIEWER: *ambiguity-reviewer
      NATS_PASSWORD_BUILD_ENGINEER: *build-engineer
      NATS_PASSWORD_CODEBASE_RESEARCHER: *codebase-researcher
      NATS_PASSWORD_EVIDENCE_VERIFIER: *evidence-verifier
      NATS_PASSWORD_IMPLEMENTER: *implementer
      NATS_PASSWORD_JUROR: *juror
      NATS_PASSWORD_MAINTAINABILITY_REVIEWER: *maintainability-reviewer
      NATS_PASSWORD_MEDIATOR: *mediator
      NATS_PASSWORD_PERFORMANCE_REVIEWER: *performance-reviewer
      NATS_PASSWORD_READINESS_REVIEWER: *readiness-reviewer
      NATS_PASSWORD_REQUIREMENTS_SYNTHESIZER: *requirements-synthesizer
      NATS_PASSWORD_RISK_REVIEWER: *risk-reviewer
      NATS_PASSWORD_SECURITY_ANALYST: *security-analyst
      NATS_PASSWORD_TECHNICAL_WRITER: *technical-writer
      NATS_PASSWORD_TEST_COVERAGE_REVIEWER: *test-coverage-reviewer
      NATS_PASSWORD_TEST_ENGINEER: *test-engineer
      NATS_PASSWORD_VISUALIZATION_SPECIALIST: *visualization-specialist
      NATS_PASSWORD_TEAM: *team

  # Where subscribers connect, so that none of them can reach the bus.
  events:
    image: nats:2.15-alpine
    command: [--config=/etc/nats/subscribers.conf, --addr=0.0.0.0, --port=4222, --jetstream, --store_dir=/data]
    restart: unless-stopped
    ports: ["127.0.0.1:4222:4222"]
    volumes:
      - events:/data
      - ./deploy/subscribers.conf:/etc/nats/subscribers.conf:ro
      - ./deploy/helm/rebut/files/subscriber.conf:/etc/nats/subscriber.conf:ro
    environment:
      NATS_PASSWORD_RELAY: *relay
      NATS_PASSWORD_NOTIFIER: *notifier
      NATS_PASSWORD_SUBSCRIBER: ${NATS_PASSWORD_SUBSCRIBER:?}

  mongodb:
    image: mongo:8.0
    command: [--auth, --bind_ip=0.0.0.0, --port=27017, --dbpath=/data/db, --nounixsocket]
    restart: unless-stopped
    networks: [store]
    volumes: ["mongodb:/data/db"]
    environment:
      # Turns off the allocator's per-CPU caches, with which MongoDB 8 refuses to start on Linux 6.19 to 7.0.13.
      GLIBC_TUNABLES: glibc.pthread.rseq=1
      MONGO_INITDB_ROOT_USERNAME: rebut
      MONGO_INITDB_ROOT_PASSWORD: ${MONGODB_PASSWORD:?}

networks:
  store: {internal: true}

volumes:
  nats:
  events:
  mongodb:
