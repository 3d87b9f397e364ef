ARG BASE=debian:12-slim

FROM ${BASE} AS build
WORKDIR /src
# The toolchain comes first, so that its layer outlives changes to the sources.
COPY scripts/common.sh scripts/
RUN bash -c 'source scripts/common.sh && need_build_tools && need_deb_tools' scripts/common.sh
COPY . .
RUN scripts/package

# `--build-context package=FOLDER` replaces this stage with a .deb that is already built.
FROM scratch AS package
COPY --from=build /src/build/package/*.deb /

FROM ${BASE} AS runtime
RUN --mount=type=bind,from=package,target=/mnt \
    groupadd --gid 65532 millrace \
    && useradd --uid 65532 --gid 65532 --home-dir /var/lib/millrace --shell /usr/sbin/nologin millrace \
    && apt-get update -qq \
    && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends /mnt/*.deb \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/* \
    && chmod 755 /etc/millrace
# Defaults are a file: as ENV they would win over a mounted configuration.
COPY --chmod=644 packaging/image/canal.properties /etc/millrace/
USER 65532:65532
WORKDIR /var/lib/millrace
VOLUME /var/lib/millrace
EXPOSE 11111 11112
# No shell, which would drop the variables that have dots in their names.
ENTRYPOINT ["millrace"]
CMD ["serve", "--conf", "/etc/millrace"]
