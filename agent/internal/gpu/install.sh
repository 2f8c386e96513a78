set -eu
. etc/os-release

apt_get() { apt-get --yes --no-install-recommends --option DPkg::Lock::Timeout=600 "$@"; }

ubuntu_driver() {
	apt_get update
	apt_get install ubuntu-drivers-common
	# This picks the branch that suits the card, in Canonical's signed build, and leaves out nvidia-smi.
	ubuntu-drivers install --gpgpu
	branch=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' 'nvidia-compute-utils-*' | sed -n 's/^installed nvidia-compute-utils-//p')
	apt_get install "nvidia-utils-$branch"
}

debian_driver() {
	if ! apt-cache policy | grep -q 'c=non-free,'; then
		echo "deb http://deb.debian.org/debian $VERSION_CODENAME contrib non-free non-free-firmware" >etc/apt/sources.list.d/drover-non-free.list
	fi
	apt_get update
	apt_get install "linux-headers-$(uname -r)" nvidia-kernel-dkms nvidia-smi libcuda1 nvidia-persistenced
}

if ! nvidia-smi -L; then
	case $ID in
	ubuntu) ubuntu_driver ;;
	debian) debian_driver ;;
	*) echo "Drover installs the driver on Ubuntu and Debian only: install it on this $ID host yourself" && exit 1 ;;
	esac
	modprobe -r nouveau || true
	modprobe nvidia && nvidia-smi -L || {
		echo "the driver is installed and does not load: reboot the host, and with Secure Boot enrol the module's key"
		exit 1
	}
fi

if ! command -v nvidia-container-runtime; then
	from=https://nvidia.github.io/libnvidia-container key=usr/share/keyrings/drover-nvidia-container.asc
	curl -fsSL -o "$key" "$from/gpgkey"
	# A second entry for one repository, with another key, is an error for apt.
	if ! grep -qrs "$from" etc/apt/sources.list.d; then
		echo "deb [signed-by=/$key] $from/stable/deb/\$(ARCH) /" >etc/apt/sources.list.d/drover-nvidia-container.list
	fi
	apt_get update
	apt_get install nvidia-container-toolkit
fi
