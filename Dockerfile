FROM python:3.12-slim AS build
COPY . /source
RUN python -m venv /opt/recascade && /opt/recascade/bin/pip install --no-cache-dir \
    --only-binary :all: --constraint /source/constraints.txt "/source[sql]"

FROM python:3.12-slim
COPY --from=build /opt/recascade /opt/recascade
RUN useradd --create-home --uid 10001 recascade
ENV PATH=/opt/recascade/bin:$PATH
USER 10001
WORKDIR /home/recascade
RUN mkdir backups
# Compiled here, the serving kernels are ready in every container that runs on the same kind of processor.
RUN python -c "from recascade_app.runtime.warming import warm_up; warm_up()"
EXPOSE 8080 50051
ENTRYPOINT ["recascade"]
CMD ["serve", "--host", "0.0.0.0"]
