"""How much a caller may ask for. Each limit is a setting, and a refusal names it."""

from pydantic import BaseModel, Field, PositiveInt

MB = 2**20


class Limits(BaseModel):
    max_upload_mb: PositiveInt = Field(2048, description="Size of an uploaded file.")
    max_unpacked_mb: PositiveInt = Field(4096, description="Size of a file once it is decompressed.")
    max_rows: PositiveInt = Field(50_000_000, description="Rows in a dataset.")
    max_columns: PositiveInt = Field(20_000, description="Columns in a dataset.")
    max_cell_chars: PositiveInt = Field(1_000_000, description="Length of one cell.")
    max_images: PositiveInt = Field(100_000, description="Images in a dataset.")
    max_image_pixels: PositiveInt = Field(2048 * 2048, description="Pixels of one image; a dataset keeps its limit.")
    max_json_depth: PositiveInt = Field(32, description="Nesting of a JSON document.")
    max_request_mb: PositiveInt = Field(256, description="Size of any request body but an upload.")
    max_request_rows: PositiveInt = Field(1_000_000, description="Rows in one prediction or evaluation request.")
    max_request_media_rows: PositiveInt = Field(10_000, description="The same, for images or texts to embed.")
    max_classes: PositiveInt = Field(1000, description="Classes of a target.")
    max_candidates: PositiveInt = Field(10_000, description="Candidates in one search.")
    max_queued_jobs: PositiveInt = Field(1000, description="Jobs waiting for a worker.")
    max_explain_seconds: PositiveInt = Field(30, description="Work on the rows of one explanation request.")
    max_fit_memory_mb: PositiveInt = Field(8192, description="Memory of one fit.")

    def describe(self, name: str) -> str:
        """The sentence that ends a refusal."""
        return f"The limit is {getattr(self, name):,}; an operator can raise it with FITSERVE_{name.upper()}."
