FROM python:3.13-slim-trixie AS build
COPY . /source
RUN python -m venv /opt/relevo && /opt/relevo/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source

FROM python:3.13-slim-trixie
COPY --from=build /opt/relevo /opt/relevo
RUN useradd --system --uid 8420 relevo && install -d -o relevo -m 700 /var/lib/relevo
ENV PATH=/opt/relevo/bin:$PATH RELEVO_DATA_DIR=/var/lib/relevo
USER relevo
# Holds the master key. Without it, encrypted queues cannot be read and the service does not start.
VOLUME /var/lib/relevo
EXPOSE 8420
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8420/health/ready')"]
CMD ["relevo", "serve", "--host", "0.0.0.0"]
