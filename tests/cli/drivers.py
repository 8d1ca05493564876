"""What the tests of OpenCL drivers share."""


def default_variants(project, *options, kernels="_cl/"):
    """The lines of --dry-run for the variant that each case of the config has by default on the device."""
    project.write("empty.json", {"format": "fuselab-table", "version": 1, "entries": []})
    run = project.fuselab("check", "config.json", "--table", "empty.json", "--dry-run", *options)
    assert run.code != 2, run.err
    return [line for line in run.out.splitlines() if kernels in line]
