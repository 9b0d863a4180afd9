#!/bin/sh
# The package starts no service, but stops those that are running when it is removed. Stored runs stay.
if [ "$1" = remove ] && [ -d /run/systemd/system ]; then
	systemctl disable --now gowhy-serve.service gowhy-exporter.service || true
fi
