"""Settings of where a build runs. None of them changes a row."""

from pydantic import PositiveFloat, PositiveInt

from hearbuild.settings.base import Section


class RunnerSettings(Section):
    dask_address: str | None = None
    """A Dask scheduler, such as `tcp://10.0.0.5:8786`. Unset: local worker processes."""
    wait_seconds: PositiveFloat = 600
    """How long to wait while the Dask cluster has no worker that can do the work."""
    cpu_workers: PositiveInt | None = None
    """Local processes that plan and pack, beside GPU workers. Unset: as cores and memory allow."""
    check_disk: bool = True
    """Refuse to start where the free disk is less than the build is estimated to need."""
