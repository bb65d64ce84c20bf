"""make check-apt: apt can install what doctor advises, on each release whose lists can be had.

apt works in a folder of its own, as on a machine with nothing installed, and only simulates.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from diagnoses import diagnosis, findings, without_drivers

RELEASES = [
    ("debian", "bookworm"),
    ("debian", "trixie"),
    ("ubuntu", "jammy"),
    ("ubuntu", "noble"),
    ("ubuntu", "resolute"),
]
# What a new installation has enabled.
COMPONENTS = {"debian": "main", "ubuntu": "main restricted universe multiverse"}
KERNELS = {"x86_64": ["amd64", "cloud-amd64", "rt-amd64"], "aarch64": ["arm64", "cloud-arm64"]}


def mirror_of(distribution):
    """The one that the environment names, or else the one that this machine's apt uses."""
    variable = f"{distribution.upper()}_MIRROR"
    if variable in os.environ:
        return os.environ[variable]
    command = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"]
    for address in subprocess.check_output(command, text=True).split():
        if address.endswith(f"/{distribution}/"):
            return address
    pytest.skip(f"apt has no source of {distribution}'s here, and {variable} is not set")


class Apt:
    def __init__(self, folder, distribution, codename, architecture):
        self.folder, self.components = folder, None
        keyring = Path(f"/usr/share/keyrings/{distribution}-archive-keyring.gpg")
        source = f"deb [signed-by={keyring}] {mirror_of(distribution)} {codename}"
        if not keyring.exists():
            pytest.skip(f"{keyring} is not installed")
        self.sources = [source, f"{source}-updates"]
        for name in ("lists/partial", "archives/partial", "empty"):
            (folder / name).mkdir(parents=True)
        (folder / "status").touch()
        # The machine's own configuration is kept for its proxy, but not its hooks or its pins.
        (folder / "apt.conf").write_text(f"""
            Dir::State "{folder}";
            Dir::State::status "{folder}/status";
            Dir::Cache "{folder}";
            Dir::Cache::pkgcache "pkgcache.bin";
            Dir::Etc::sourcelist "{folder}/sources.list";
            Dir::Etc::sourceparts "{folder}/empty";
            Dir::Etc::preferences "{folder}/status";
            Dir::Etc::preferencesparts "{folder}/empty";
            APT::Architecture "{architecture}";
            #clear APT::Architectures;
            APT::Architectures {{ "{architecture}"; }};
            APT::Get::List-Cleanup "false";
            Acquire::Languages "none";
            #clear APT::Update;
        """)

    def run(self, *arguments):
        command = ["apt-get", "-c", self.folder / "apt.conf", "-q", *arguments]
        return subprocess.run(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
        )

    def enable(self, components):
        if components == self.components:
            return
        lines = [f"{source} {components}\n" for source in self.sources]
        (self.folder / "sources.list").write_text("".join(lines))
        result = self.run("update", "--error-on=any")
        if result.returncode:
            pytest.skip(f"the lists cannot be had: {result.stdout.splitlines()[-2:]}")
        assert "misspelt" not in result.stdout, result.stdout
        self.components = components


def advice_for(distribution, codename, arch):
    """Yields the components to enable, the packages, and whether they are a kernel driver."""
    for kernel in KERNELS[arch]:
        host = {"distribution": distribution, "codename": codename, "os": f"Linux 6.1.0-9-{kernel}"}
        for finding in findings(diagnosis(host, without_drivers(), arch=arch)):
            if any("repository" in step["message"] for step in finding["steps"]):
                continue  # These packages are NVIDIA's, and not in the release's lists.
            components = COMPONENTS[distribution].split()
            for step in finding["steps"]:
                if step["code"] == "enable_repository":
                    components += re.findall(r"contrib|non-free[-\w]*", step["message"])
                if match := re.search(r"apt install (.*)", step["command"] or ""):
                    yield " ".join(components), match[1], "reboot" in step["message"]


@pytest.mark.skipif(not shutil.which("apt-get"), reason="there is no apt-get")
@pytest.mark.parametrize("arch", KERNELS)
@pytest.mark.parametrize(("distribution", "codename"), RELEASES)
def test_apt_can_install_what_doctor_advises(tmp_path, distribution, codename, arch):
    apt = Apt(tmp_path, distribution, codename, KERNELS[arch][0])
    advice = sorted(set(advice_for(distribution, codename, arch)))
    assert advice
    faults = []
    for components, packages, is_kernel_driver in advice:
        apt.enable(components)
        result = apt.run("-s", "install", *packages.split())
        has_headers = "Inst linux-headers-" in result.stdout
        if result.returncode:
            faults.append(f"{packages}: {result.stdout[-400:]}")
        elif is_kernel_driver and distribution == "debian" and not has_headers:
            faults.append(f"{packages}: without the kernel's headers, no module is built")
    assert apt.run("-s", "install", "accel-probe-has-no-such-package").returncode
    assert not faults, "\n".join(faults)
