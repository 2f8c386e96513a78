#!/bin/sh
# Usage: apt-repo.sh KEY DIR DEB...
# Adds packages to a signed apt repository, which any static web server can publish.
set -eu
key=$1 repo=$2
shift 2
if [ -z "$key" ] || ! gpg --list-secret-keys -- "$key" >/dev/null 2>&1; then
	echo "name a secret key from \`gpg -K\`, as in: make apt-repo KEY=packages@example.com" >&2
	exit 1
fi
command -v apt-ftparchive >/dev/null || { echo "run \`sudo apt-get install apt-utils\` first" >&2 && exit 1; }

mkdir -p "$repo/pool"
for deb; do
	cp "$deb" "$repo/pool/$(dpkg-deb --show --showformat '${Package}_${Version}_${Architecture}.deb' "$deb")"
done
cd "$repo"
rm -rf dists
for arch in amd64 arm64; do
	mkdir -p dists/stable/main/binary-$arch
	apt-ftparchive --arch $arch packages pool >dists/stable/main/binary-$arch/Packages
	gzip -9nk dists/stable/main/binary-$arch/Packages
done
field=APT::FTPArchive::Release
release=$(apt-ftparchive -o $field::Origin=Drover -o $field::Label=Drover -o $field::Suite=stable -o $field::Codename=stable \
	-o $field::Components=main -o "$field::Architectures=amd64 arm64" release dists/stable)
echo "$release" | gpg --yes --local-user "$key" --digest-algo SHA256 --clearsign --output dists/stable/InRelease
gpg --export -- "$key" >drover.gpg
echo "The repository is in $repo, and its public key is $repo/drover.gpg"
