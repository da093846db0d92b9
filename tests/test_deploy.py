"""The files in deploy/, as far as they can be checked without building an image or running a pod."""

import subprocess
import zipfile
from pathlib import Path, PurePosixPath

import pytest
import yaml
from jsonschema import Draft4Validator
from services import program

pytestmark = pytest.mark.services

ROOT = Path(__file__).parents[1]
DASKJOB = ROOT / "deploy/kubernetes/daskjob.yaml"
CRD = "dask_kubernetes/operator/deployment/helm/dask-kubernetes-operator/crds/daskjob.yaml"
ROLES = ["client", "scheduler", "worker"]


def strict(schema):
    """The schema with unknown fields refused, as the API server's strict validation refuses them."""
    schema = dict(schema)
    if "properties" in schema:
        schema["properties"] = {name: strict(field) for name, field in schema["properties"].items()}
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            schema[key] = strict(schema[key])
    if schema.get("type") == "object":
        schema.setdefault("additionalProperties", False)
    return schema


@pytest.fixture(scope="module")
def complaints():
    """What the operator's own schema finds wrong in the text of a DaskJob."""
    wheels = list(ROOT.glob(".services/wheels/dask_kubernetes-*.whl"))
    assert len(wheels) == 1, "`make test-all` fetches the operator's wheel"
    with zipfile.ZipFile(wheels[0]) as wheel:
        crd = yaml.safe_load(wheel.read(CRD))["spec"]
    [version] = crd["versions"]
    schema = strict(version["schema"]["openAPIV3Schema"])
    # A CRD leaves these three to the API server.
    schema["properties"] |= {
        "apiVersion": {"enum": [f"{crd['group']}/{version['name']}"]},
        "kind": {"enum": [crd["names"]["kind"]]},
        "metadata": {"type": "object", "required": ["name"]},
    }
    return lambda text: [error.message for error in Draft4Validator(schema).iter_errors(yaml.safe_load(text))]


@pytest.fixture
def job():
    return yaml.safe_load(DASKJOB.read_text())


def pod_of(job, role):
    """A role's pod and its only container."""
    pod = (job["spec"]["job"] if role == "client" else job["spec"]["cluster"]["spec"][role])["spec"]
    [container] = pod["containers"]
    return pod, container


def variables(container):
    return {variable["name"]: variable["value"] for variable in container["env"]}


def option(container, name):
    return container["args"][container["args"].index(name) + 1]


def volume_holding(path, pod, container):
    folder = str(PurePosixPath(path).parent)
    [name] = [mount["name"] for mount in container["volumeMounts"] if mount["mountPath"] == folder]
    [volume] = [volume for volume in pod["volumes"] if volume["name"] == name]
    return volume


def image_user():
    """The user that the Dockerfile's last stage ends on."""
    stage = (ROOT / "deploy/Dockerfile").read_text().rpartition("\nFROM ")[2]
    users = [line.split()[1] for line in stage.splitlines() if line.startswith("USER ")]
    return int(users[-1].partition(":")[0]) if users else 0


def test_the_daskjob_fits_the_operators_schema(complaints):
    assert complaints(DASKJOB.read_text()) == []


@pytest.mark.parametrize(
    ("right", "wrong", "named"),
    [
        ("replicas:", "replica:", "'replica'"),
        ("mountPath: /study", "mountpath: /study", "'mountpath'"),
        ("runAsNonRoot:", "runAsNonroot:", "'runAsNonroot'"),
        ('"1800"', "1800", "1800 is not of type 'string'"),
        ("kind: DaskJob", "kind: DaskJobs", "'DaskJobs'"),
    ],
)
def test_the_schema_refuses_a_slip(complaints, right, wrong, named):
    assert named in "\n".join(complaints(DASKJOB.read_text().replace(right, wrong)))


def test_every_pod_has_the_same_image(job):
    [image] = {pod_of(job, role)[1]["image"] for role in ROLES}
    assert image


def test_the_image_does_not_run_as_root():
    assert image_user() > 0


@pytest.mark.parametrize("role", ROLES)
def test_no_pod_runs_as_root(job, role):
    pod, container = pod_of(job, role)
    context = pod["securityContext"] | container["securityContext"]
    assert context["runAsNonRoot"] is True
    assert context["runAsUser"] == image_user()
    assert context["allowPrivilegeEscalation"] is False


@pytest.mark.parametrize("role", ROLES)
def test_every_pod_can_read_the_credentials(job, role):
    pod, container = pod_of(job, role)
    secret = volume_holding(variables(container)["DASK_CONFIG"], pod, container)["secret"]
    assert secret["secretName"] == "gann-credentials"
    # Root owns a Secret's files, so they are read through their group.
    assert secret["defaultMode"] == 0o440
    assert pod["securityContext"]["fsGroup"] > 0


def test_the_client_finds_the_study_and_ends(job):
    pod, container = pod_of(job, "client")
    assert "configMap" in volume_holding(option(container, "run"), pod, container)
    assert pod["restartPolicy"] == "Never"


@pytest.mark.parametrize("role", ["client", "worker"])
def test_the_address_leads_to_the_schedulers_only_port(job, role):
    name = job["metadata"]["name"]
    service = job["spec"]["cluster"]["spec"]["scheduler"]["service"]
    scheduler = pod_of(job, "scheduler")[1]
    [offered], [opened] = service["ports"], scheduler["ports"]
    address = variables(pod_of(job, role)[1])["DASK_SCHEDULER_ADDRESS"]

    assert address == f"tls://{name}-scheduler:{offered['port']}"
    assert service["type"] == "ClusterIP"
    assert service["selector"] == {"dask.org/cluster-name": name, "dask.org/component": "scheduler"}
    assert offered["targetPort"] == opened["name"]
    assert option(scheduler, "--port") == str(opened["containerPort"])
    assert option(scheduler, "--protocol") == "tls"


def test_shell_scripts_pass_shellcheck():
    listing = ["git", "ls-files", "-z", ".ci/run", "*.sh", "*.sbatch"]
    scripts = subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")[:-1]
    assert {".ci/run", "scripts/install_services.sh"} <= set(scripts)
    checked = subprocess.run([program("shellcheck"), *scripts], cwd=ROOT, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr
