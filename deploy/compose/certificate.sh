#!/bin/sh
# Makes the job API's key in $1/private and its certificate in $1/public, unless that has 30 days left.
set -eu
cd "$1"
if [ -f private/senod.key ] && openssl x509 -checkend 2592000 -noout -in public/senod.pem; then
    exit 0
fi
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650 -subj /CN=senod \
    -addext subjectAltName=DNS:senod,DNS:localhost,IP:127.0.0.1 -keyout private/senod.key -out public/senod.pem
