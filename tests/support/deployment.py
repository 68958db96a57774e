"""What the Helm chart and the compose file would start, read from their own tools' output."""

import base64
import json
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import yaml

from tests.support.programs import conda_program

ROOT = Path(__file__).parents[2]
CHART = ROOT / "deploy/helm/rebut"


@dataclass
class Container:
    image: str
    args: list[str]
    env: dict[str, str]
    mounts: dict[str, dict[str, str]]
    """The files in each mounted folder."""
    security: tuple[str, ...] = ()
    program: Path | None = None


def helm(*args, values):
    command = [conda_program("kubernetes-helm", "helm"), *args, "--values", "-"]
    return subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)


def render(values, chart=CHART):
    done = helm("template", "rebut", chart, values=values)
    assert done.returncode == 0, done.stderr
    return [manifest for manifest in yaml.safe_load_all(done.stdout) if manifest]


def from_chart(values, secrets=None, chart=CHART):
    """Containers by name. Those of a StatefulSet are named as its pods are: `nats-0`, `nats-1`."""
    manifests, secrets, files, containers = render(values, chart), dict(secrets or {}), {}, {}
    for manifest in manifests:
        name = manifest["metadata"]["name"]
        if manifest["kind"] == "Secret":
            secrets[name] = {key: base64.b64decode(value).decode() for key, value in manifest["data"].items()}
        elif manifest["kind"] == "ConfigMap":
            files[name] = manifest["data"]
    for manifest in manifests:
        name, spec = manifest["metadata"]["name"], manifest.get("spec")
        if manifest["kind"] in ("Deployment", "StatefulSet"):
            pods = (
                [name] if manifest["kind"] == "Deployment" else [f"{name}-{n}" for n in range(spec.get("replicas", 1))]
            )
            for pod in pods:
                containers[pod.removeprefix("rebut-")] = _of_pod(pod, spec["template"]["spec"], secrets, files)
    return containers


def _of_pod(name, pod, secrets, files):
    (container,), env = pod["containers"], {}

    def expand(text):
        return re.sub(r"\$\((\w+)\)", lambda match: env[match[1]], text)

    for source in container.get("envFrom", []):
        env |= secrets[source["secretRef"]["name"]]
    for variable in container["env"]:
        match variable:
            case {"value": value}:
                env[variable["name"]] = expand(value)
            case {"valueFrom": {"secretKeyRef": reference}}:
                env[variable["name"]] = secrets[reference["name"]][reference["key"]]
            case _:
                assert variable["valueFrom"] == {"fieldRef": {"fieldPath": "metadata.name"}}
                env[variable["name"]] = name
    volumes = {volume["name"]: files[volume["configMap"]["name"]] for volume in pod["volumes"] if "configMap" in volume}
    for volume in pod["volumes"]:
        if source := volume.get("secret"):
            secret = secrets[source["secretName"]]
            volumes[volume["name"]] = {item["path"]: secret[item["key"]] for item in source.get("items", [])} or secret
    mounts = {mount["mountPath"]: volumes.get(mount["name"], {}) for mount in container["volumeMounts"]}
    return Container(container["image"], list(map(expand, container["args"])), env, mounts)


def from_compose(folder, variables):
    """Containers by name, with these variables in the `.env` file, and new passwords where they lack one."""
    with (folder / ".env").open("w") as file:
        print(*(f"{name}={value}" for name, value in variables.items()), sep="\n", end="", file=file, flush=True)
        subprocess.run([ROOT / "deploy/make-env"], cwd=folder, stdout=file, check=True)
    compose = conda_program("docker-compose", "docker-compose")
    command = [compose, "--env-file", folder / ".env", "config", "--format", "json"]
    done = subprocess.run(command, cwd=ROOT, env={"PATH": os.environ["PATH"]}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return {name: _of_service(service) for name, service in json.loads(done.stdout)["services"].items()}


def _of_service(service):
    mounts = {}
    for volume in service["volumes"]:
        if volume["type"] == "bind":
            target = Path(volume["target"])
            mounts.setdefault(str(target.parent), {})[target.name] = Path(volume["source"]).read_text()
        else:
            mounts[volume["target"]] = {}
    env = {name: value for name, value in service["environment"].items() if value is not None}
    return Container(service["image"], service["command"], env, mounts, tuple(service.get("security_opt", ())))
