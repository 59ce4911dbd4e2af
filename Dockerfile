FROM python:3.14-slim AS build
WORKDIR /source
COPY pyproject.toml requirements.lock ./
RUN pip install --no-cache-dir --constraint requirements.lock uv && uv venv /opt/fitserve
ENV VIRTUAL_ENV=/opt/fitserve UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1
# The dependencies come first, so that a change to the code does not install them again.
RUN uv pip install --constraints requirements.lock --requirements pyproject.toml --extra all
COPY . .
RUN uv pip install --no-deps .

FROM python:3.14-slim
# LightGBM needs libgomp. tini reaps the processes that a killed worker leaves.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home fitserve \
    && install --directory --owner fitserve --group fitserve /data /var/cache/fitserve
COPY --from=build /opt/fitserve /opt/fitserve
ENV PATH=/opt/fitserve/bin:$PATH \
    FITSERVE_DATA_DIR=/data \
    HF_HOME=/var/cache/fitserve/huggingface \
    NUMBA_CACHE_DIR=/var/cache/fitserve/numba \
    MPLCONFIGDIR=/var/cache/fitserve/matplotlib
USER 10001:10001
WORKDIR /home/fitserve
# Compiles the kernels. On another kind of CPU they are compiled again at the first start, so the cache stays writable.
RUN python -c "from app.inference.warm import warm; warm()"
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=90s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz', timeout=4)"]
ENTRYPOINT ["tini", "--"]
CMD ["fitserve", "serve", "--host", "0.0.0.0"]
