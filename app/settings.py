"""Every setting. Each is read from the environment as FITSERVE_ and its name in capitals."""

from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from app.limits import Limits


class Settings(Limits, BaseSettings):
    model_config = SettingsConfigDict(env_prefix="FITSERVE_", env_ignore_empty=True, hide_input_in_errors=True)

    data_dir: Path = Field(Path(".fitserve"), description="Folder for local files, and by default for everything.")
    database_url: str | None = Field(
        None, repr=False, description="`postgresql://user:password@host/name`; SQLite in the data folder if unset."
    )
    storage_url: str | None = Field(None, description="A folder or `s3://bucket/prefix`; the data folder if unset.")
    admin_key: SecretStr | None = Field(None, description="The first admin key. With SQLite, one is made if unset.")
    admin_key_file: Path | None = Field(None, description="A file that holds the admin key.")

    dask_scheduler: str | None = Field(None, description="Address of a Dask scheduler; fits run locally if unset.")
    dask_tls_ca_file: Path | None = Field(None, description="Certificate authority of the Dask cluster.")
    dask_tls_cert_file: Path | None = Field(None, description="Certificate to show to the Dask cluster.")
    dask_tls_key_file: Path | None = Field(None, description="Private key of that certificate.")

    fit_slots: PositiveInt | None = Field(None, description="Cores for a worker's fits; all it may use if unset.")
    worker_jobs: PositiveInt = Field(4, description="Jobs that one worker runs at once, sharing its cores.")
    job_lease_seconds: PositiveFloat = Field(15, description="Silence after which a worker's job goes to another.")
    max_job_attempts: PositiveInt = Field(5, description="Workers that a job may lose before it fails.")

    embedding_model: str = Field(
        "Xenova/all-MiniLM-L6-v2", description="The ONNX model that embeds texts: a Hugging Face name, or a folder."
    )

    helper_processes: PositiveInt = Field(2, description="Processes for uploads, large requests and reports.")
    model_cache_mb: PositiveInt = Field(2048, description="Memory for loaded versions, in each API process.")
    max_large_requests: PositiveInt = Field(32, description="Large requests in flight in each API process.")
    max_command_mb: PositiveInt = Field(4, description="Size of a JSON body that holds options and no rows.")
    outage_seconds: PositiveFloat = Field(900, description="How long predictions go on without the database.")

    job_retention_days: PositiveFloat = Field(90, description="How long an ended job and its trials are kept.")
    output_retention_days: PositiveFloat = Field(7, description="How long a job's downloadable output is kept.")
    orphan_grace_hours: PositiveFloat = Field(24, description="Age at which a file with no record is deleted.")

    log_level: Literal["debug", "info", "warning", "error"] = Field("info", description="The least level logged.")
    log_predictions: bool = Field(False, description="Also log a line for each successful prediction request.")

    @property
    def database(self) -> str:
        return self.database_url or f"sqlite:///{self.data_dir.absolute() / 'fitserve.db'}"

    @property
    def key_file(self) -> Path:
        return self.admin_key_file or self.data_dir / "admin.key"

    @property
    def store(self) -> str:
        return self.storage_url or str(self.data_dir.absolute())

    @property
    def limits(self) -> Limits:
        """The limits alone, which hold no secret and so may be sent to other processes."""
        return Limits(**{name: getattr(self, name) for name in Limits.model_fields})
