import re

import pytest

from rebut_cli.hosting.cluster.settings import ROLES
from tests.cluster.apiserver import apiserver
from tests.support.cli import eventually
from tests.support.deployment import CHART, ROOT, from_chart, from_compose, helm, render

pytestmark = pytest.mark.cluster

MODEL = {"specialists": {"model": "openai:mock"}}
EVERYTHING = {
    "config": {"run": {"budget": {"tokens": 20_000_000}}},
    "specialists": {"model": "openai:mock", "secret": "openai", "autoscaling": {"enabled": True}},
    "roles": {
        "implementer": {
            "model": "anthropic:mock",
            "secret": "anthropic",
            "replicas": 3,
            "internet": False,
            "egress": [{"ports": [{"port": 8080}]}],
            "env": {"REBUT_TURNS_PER_ROLE": 2},
            "resources": {"limits": {"memory": "6Gi"}},
            "autoscaling": {"enabled": False},
        }
    },
    "services": {"notifier": {"secret": "addresses"}},
    "nats": {"replicas": 3, "tlsSecret": "tls"},
    "events": {"subscribers": ["dashboard", "audit-log"]},
    "networkPolicy": {"subscribers": [{"podSelector": {"matchLabels": {"app": "dashboard"}}}]},
}
EXTERNAL = {
    **MODEL,
    "credentialsSecret": "own",
    "nats": {"url": "tls://bus:4222", "caSecret": "authority", "credentialsFiles": True},
    "mongodb": {"urlSecret": "store"},
}

# It only makes the kind known. KEDA's own schema is not checked.
SCALED_OBJECTS = {
    "metadata": {"name": "scaledobjects.keda.sh"},
    "spec": {
        "group": "keda.sh",
        "scope": "Namespaced",
        "names": {"kind": "ScaledObject", "plural": "scaledobjects"},
        "versions": [
            {
                "name": "v1alpha1",
                "served": True,
                "storage": True,
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
            }
        ],
    },
}


@pytest.fixture(scope="module")
def kubernetes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kubernetes")
    with apiserver(folder) as client:
        client.post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", json=SCALED_OBJECTS).raise_for_status()
        eventually(lambda: client.get("/apis/keda.sh/v1alpha1").is_success)
        client.kubeconfig = folder / "kubeconfig"
        yield client


def install(kubernetes, namespace, values):
    where = ("--kubeconfig", kubernetes.kubeconfig, "--namespace", namespace, "--create-namespace")
    done = helm("upgrade", "--install", "rebut", CHART, *where, values=values)
    assert done.returncode == 0, done.stderr


def by_name(manifests, *kinds):
    return {each["metadata"]["name"].removeprefix("rebut-"): each for each in manifests if each["kind"] in kinds}


@pytest.mark.parametrize(("namespace", "values"), [("everything", EVERYTHING), ("external", EXTERNAL)])
def test_kubernetes_accepts_the_chart(kubernetes, namespace, values):
    install(kubernetes, namespace, values)
    deployments = kubernetes.get(f"/apis/apps/v1/namespaces/{namespace}/deployments").json()["items"]
    assert len(deployments) == len(ROLES) + 6 + ("services" in values)


def test_an_upgrade_keeps_the_passwords(kubernetes):
    passwords = []
    for _ in range(2):
        install(kubernetes, "trial", MODEL)
        passwords.append(kubernetes.get("/api/v1/namespaces/trial/secrets/rebut-credentials").json()["data"])
    assert passwords[0] == passwords[1]
    assert len(set(passwords[0].values())) == len(passwords[0])


def test_pods_are_restricted_but_for_exactly_what_the_sandbox_needs(kubernetes):
    strict = {"metadata": {"name": "strict", "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}
    kubernetes.post("/api/v1/namespaces", json=strict).raise_for_status()
    kubernetes.post("/api/v1/namespaces/strict/serviceaccounts", json={"metadata": {"name": "default"}})
    for name, workload in by_name(render(EVERYTHING), "Deployment", "StatefulSet").items():
        pod = workload["spec"]["template"]["spec"]
        for claim in workload["spec"].get("volumeClaimTemplates", []):
            pod["volumes"].append({"name": claim["metadata"]["name"], "persistentVolumeClaim": {"claimName": "it"}})

        def create(name=name, pod=pod):
            query = {"dryRun": "All", "fieldValidation": "Strict"}
            body = {"metadata": {"name": name}, "spec": pod}
            return kubernetes.post("/api/v1/namespaces/strict/pods", params=query, json=body)

        if name in (*ROLES, "verifier"):
            assert re.search("violates PodSecurity.*AppArmor.*procMount.*seccompProfile", create().text)
            for need in ("appArmorProfile", "procMount", "seccompProfile"):
                del pod["containers"][0]["securityContext"][need]
        assert (created := create()).is_success, created.text


def test_a_role_has_its_own_model_secret_resources_and_replicas():
    secrets = {"openai": {"OPENAI_API_KEY": "o"}, "anthropic": {"ANTHROPIC_API_KEY": "a"}, "tls": {"ca.crt": ""}}
    containers = from_chart(EVERYTHING, secrets | {"addresses": {"REBUT_NOTIFIER__ADDRESSES__SLACK": "s"}})
    assert [name for name, each in containers.items() if "REBUT_NOTIFIER__ADDRESSES__SLACK" in each.env] == ["notifier"]
    assert [name for name in containers["juror"].env if "PASSWORD" in name] == ["REBUT_NATS__PASSWORDS__JUROR"]
    own = {"REBUT_MODEL": "anthropic:mock", "ANTHROPIC_API_KEY": "a", "REBUT_TURNS_PER_ROLE": "2"}
    assert containers["implementer"].env.items() >= own.items()
    assert containers["juror"].env["REBUT_MODEL"] == "openai:mock"
    assert {name for name, each in containers.items() if "OPENAI_API_KEY" in each.env} == set(ROLES) - {"implementer"}
    assert {name for name, each in containers.items() if "REBUT_MONGODB__URL" in each.env} == {"orchestrator", "priors"}

    manifests = render(EVERYTHING)
    implementer = by_name(manifests, "Deployment")["implementer"]["spec"]
    assert implementer["replicas"] == 3
    assert implementer["template"]["spec"]["containers"][0]["resources"]["limits"] == {"memory": "6Gi"}
    assert set(by_name(manifests, "ScaledObject")) == set(ROLES) - {"implementer"}
    outward = {name for name, policy in by_name(manifests, "NetworkPolicy").items() if "0.0.0.0/0" in str(policy)}
    assert outward == {*ROLES, "verifier", "delivery", "context", "notifier"} - {"implementer"}


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({}, "has no model"),
        ({**MODEL, "roles": {"juror": {"replica": 2}}}, "replica"),
        ({**MODEL, "nats": {"replicas": 2}}, "/nats/replicas"),
        ({**EVERYTHING, "nats": {"url": "nats://bus:4222"}}, "needs nats.monitoring"),
        ({**MODEL, "roles": {"implementor": {"replicas": 3}}}, "implementor"),
        ({**MODEL, "roles": {"juror": {"autoscaling": {"enabled": True, "minReplicas": 5}}}}, "above its maxReplicas"),
        ({**MODEL, "mongodb": {"urlSecret": "mongodb://user:password@store"}}, "/mongodb/urlSecret"),
        ({**MODEL, "events": {"subscribers": ["juror"]}}, "cannot be named juror"),
        ({**MODEL, "nats": {"credentialsFiles": True}}, "needs nats.url"),
        ({**MODEL, "nats": {"monitoring": "http://bus:8222"}}, "/nats/monitoring"),
    ],
)
def test_bad_values_are_refused(values, complaint):
    done = helm("template", "rebut", CHART, values=values)
    assert done.returncode != 0
    assert complaint in done.stderr


@pytest.mark.parametrize(
    ("version", "proc", "accepted"),
    [
        ("1.33.1-gke.2", "Unmasked", True),
        ("1.32.9", "Unmasked", False),
        ("1.32.9", "Default", True),
        ("1.29.0", "Default", False),
    ],
)
def test_a_kubernetes_that_would_drop_the_sandboxs_fields_is_refused(version, proc, accepted):
    done = helm("template", "rebut", CHART, "--kube-version", version, values=MODEL | {"sandbox": {"procMount": proc}})
    assert (done.returncode == 0) == accepted, done.stderr


def test_kubernetes_accepts_the_profile_for_ubuntu(kubernetes):
    name = re.search(r"^profile (\S+) ", (ROOT / "deploy/apparmor/rebut-sandbox").read_text(), re.MULTILINE)[1]
    profile = {"type": "Localhost", "localhostProfile": name}
    install(kubernetes, "ubuntu", MODEL | {"sandbox": {"appArmorProfile": profile}})
    pod = kubernetes.get("/apis/apps/v1/namespaces/ubuntu/deployments/rebut-verifier").json()["spec"]["template"]
    assert pod["spec"]["containers"][0]["securityContext"]["appArmorProfile"] == profile


def test_mongodb_is_started_without_per_cpu_caches(tmp_path):
    for containers in (from_chart(MODEL), from_compose(tmp_path, {"REBUT_MODEL": "openai:mock"})):
        [env] = [each.env for name, each in containers.items() if name.startswith("mongodb")]
        assert env["GLIBC_TUNABLES"] == "glibc.pthread.rseq=1"
