# Adds tfauth to an image that has glibc. Put the archive for its processor in release/ first; see docs/install.md.
ARG BASE=ghcr.io/runatlantis/atlantis:latest-debian

FROM busybox AS unpacked
ARG TARGETARCH
# Name a version if release/ holds several.
ARG VERSION=*
COPY release/tfauth-${VERSION}-linux-${TARGETARCH}.tar.gz* /release/
WORKDIR /release
RUN sha256sum -c ./*.sha256 && mkdir /tfauth && tar -xzof ./*.tar.gz -C /tfauth --strip-components=1

FROM ${BASE}
COPY --from=unpacked /tfauth /opt/tfauth
ENV PATH="/opt/tfauth:${PATH}"
RUN tfauth --help >/dev/null
