"""The files of deploy/ against their schemas, and real submissions to a cluster that Ray's launcher started."""

import gzip
import json
import os
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
import yaml
from clusters import RING, answer, observe

import cellswarm

DEPLOY = Path(__file__).resolve().parents[1] / "deploy"


def manifests():
    return [part for path in DEPLOY.glob("kubernetes/*.yaml") for part in yaml.safe_load_all(path.read_text())]


def pins(path):
    return {line for line in path.read_text().splitlines() if not line.startswith("#")}


@pytest.fixture(scope="module")
def launched(shared, tmp_path_factory):
    tool = shared / "tools" / "one-node-cluster"
    if not (tool.exists() and os.geteuid() == 0 and Path("/usr/sbin/sshd").exists() and shutil.which("rsync")):
        pytest.skip("needs the tool one-node-cluster, root, sshd and rsync")
    return observe("launched", tmp_path_factory.mktemp("home"), DEPLOY / "submit.py", wrapper=[tool])


@pytest.mark.parametrize("way", ["submit", "job"], ids=["ray submit", "ray job submit"])
def test_a_submitted_job_prints_the_in_process_result_as_one_line(launched, way):
    done = launched[way]
    assert done["status"] == 0, done
    [result] = [json.loads(line) for line in done["out"].splitlines() if line.startswith("{")]
    assert (result["shards"], answer(result)) == (2, answer(cellswarm.run(RING)))


def test_a_server_on_the_cluster_gives_the_in_process_result(launched):
    result = launched["serve"]["result"]
    assert (result["shards"], answer(result)) == (2, answer(cellswarm.run(RING)))


def test_a_wrong_token_is_named(launched):
    done = launched["stranger"]
    assert (done["status"], done["out"]) == (1, "")
    assert "cannot join the Ray cluster at 127.0.0.1:6379" in done["err"]
    assert "token" in done["err"]
    assert "Traceback" not in done["err"]


@pytest.mark.parametrize("name", ["own-machines.yaml", "aws.yaml"])
def test_a_cluster_file_fits_rays_schema(name):
    from ray.autoscaler._private.util import prepare_config, validate_config

    config = prepare_config(yaml.safe_load((DEPLOY / name).read_text()))
    validate_config(config)
    [install] = [command for command in config["worker_setup_commands"] if "cellswarm-source[cluster]" in command]
    assert "--constraint ~/cellswarm-source/deploy/constraints.txt" in install


def test_the_nodes_are_pinned_to_the_versions_that_are_tested():
    assert pins(DEPLOY / "constraints.txt") <= pins(DEPLOY.parent / ".ci" / "constraints.txt")


def test_the_compose_file_fits_its_schema():
    pytest.importorskip("check_jsonschema")
    command = ["check-jsonschema", "--builtin-schema", "vendor.compose-spec", DEPLOY / "compose.yaml"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_the_image_is_given_all_that_the_wheel_needs():
    project = tomllib.loads((DEPLOY.parent / "pyproject.toml").read_text())
    lines = [line.split() for line in (DEPLOY / "Dockerfile").read_text().splitlines()]
    copied = {source for words in lines if words[:1] == ["COPY"] for source in words[1:-1]}
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    assert copied >= {"pyproject.toml", project["project"]["readme"], *packages}
    assert all((DEPLOY.parent / source).exists() for source in copied)


def test_the_manifests_and_their_pods_fit_the_schemas_of_kubernetes():
    validator = pytest.importorskip("kubernetes_validate")
    by_kind = {manifest["kind"]: manifest for manifest in manifests()}
    cluster, job = by_kind.pop("RayCluster")["spec"], by_kind.pop("RayJob")["spec"]
    groups = [cluster["headGroupSpec"], *cluster["workerGroupSpecs"]]
    templates = [job["submitterPodTemplate"], *(group["template"] for group in groups)]
    pods = [{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}} | template for template in templates]
    for manifest in (*by_kind.values(), *pods):
        validator.validate(manifest, validator.latest_version(), strict=True)
    assert f"ray=={cluster['rayVersion']}" in pins(DEPLOY / "constraints.txt")
    assert (DEPLOY.parent / job["entrypoint"].split()[2].removeprefix("/opt/cellswarm/")).is_file()


def closed(schema):
    """Kubernetes drops a field that a definition does not name, so here such a field is an error."""
    if not isinstance(schema, dict):
        return schema
    strict = {"additionalProperties": False} if schema.get("type") == "object" and "properties" in schema else {}
    return strict | {name: closed(part) for name, part in schema.items()}


@pytest.mark.parametrize("kind", ["RayCluster", "RayJob"])
def test_the_manifests_fit_kuberays_definitions(kind, data):
    jsonschema = pytest.importorskip("jsonschema")
    [manifest] = [manifest for manifest in manifests() if manifest["kind"] == kind]
    with gzip.open(data / "kuberay" / f"ray.io_{kind.lower()}s.yaml.gz") as file:
        versions = yaml.load(file, yaml.CSafeLoader)["spec"]["versions"]
    [schema] = [part["schema"] for part in versions if manifest["apiVersion"] == f"ray.io/{part['name']}"]
    validator = jsonschema.Draft4Validator(closed(schema["openAPIV3Schema"]["properties"]["spec"]))
    validator.validate(manifest["spec"])
    assert not validator.is_valid(manifest["spec"] | {"misspelt": 1})


def test_the_server_beside_the_head_can_find_its_raylet_and_has_the_clusters_token():
    [cluster] = [manifest["spec"] for manifest in manifests() if manifest["kind"] == "RayCluster"]
    pod = cluster["headGroupSpec"]["template"]["spec"]
    head, server = pod["containers"]
    assert pod["shareProcessNamespace"] and head["volumeMounts"][0] in server["volumeMounts"]
    secret = {"secretKeyRef": {"name": cluster["authOptions"]["secretName"], "key": "auth_token"}}
    assert {"name": "RAY_AUTH_TOKEN", "valueFrom": secret} in server["env"]
