package gpu

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

func TestTheBusShowsCardsBeforeThereIsADriver(t *testing.T) {
	bus := fstest.MapFS{}
	for slot, ids := range map[string][3]string{
		"0000:17:00.0": {"0x10de", "0x030200", "0x2330"},
		"0000:18:00.0": {"0x10de", "0x030200", "0x2330"},
		"0000:05:00.0": {"0x10de", "0x068000", "0x22a3"}, // an NVSwitch
		"0000:17:00.1": {"0x10de", "0x040300", "0x1aef"}, // a card's audio
		"0000:02:00.0": {"0x1a03", "0x030000", "0x2000"}, // the board's own VGA
	} {
		for i, name := range []string{"vendor", "class", "device"} {
			bus[slot+"/"+name] = &fstest.MapFile{Data: []byte(ids[i] + "\n")}
		}
	}
	if got, want := sumUp(onBus(bus)), (Cards{2, "h100", 80}); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestCardsAreNamedAsPriceListsNameThem(t *testing.T) {
	card := func(name string, mib uint64) Device { return Device{Name: name, MemoryBytes: new(mib << 20)} }
	for want, devices := range map[Cards][]Device{
		{}:                  nil,
		{1, "h100", 80}:     {card("NVIDIA H100 80GB HBM3", 81559)},
		{1, "a100", 40}:     {card("NVIDIA A100-SXM4-40GB", 40960)},
		{1, "rtx-5090", 32}: {card("NVIDIA GeForce RTX 5090", 32607)},
		{1, "t4", 16}:       {{Name: "Tesla T4", PCIID: 0x1eb8, MemoryBytes: new(uint64(15360 << 20))}},
		{1, "", 0}:          {{PCIID: 0xffff}},
		{3, "", 16}:         {card("NVIDIA L4", 24000), card("Tesla T4", 16000), card("NVIDIA L4", 24000)},
	} {
		if got := sumUp(devices); got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

// standIn notes its call. The driver works once it has been loaded.
const standIn = `#!/bin/sh
echo "${0##*/} $*" >>calls
case "${0##*/} $1" in
'nvidia-smi '*) [ -f loaded ] ;;
'modprobe nvidia') [ ! -f secure-boot ] && : >loaded ;;
'dpkg-query '*) echo 'not-installed nvidia-compute-utils-535'; echo 'installed nvidia-compute-utils-570-server' ;;
esac
`

// install runs the script in a root of its own, where every program that would change something is a stand-in.
func install(t *testing.T, release string, present ...string) (calls string, err error) {
	t.Helper()
	root := t.TempDir()
	write := func(name, content string) {
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o700)); err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range append(strings.Fields("apt-get apt-cache curl dpkg-query modprobe nvidia-smi ubuntu-drivers uname"), present...) {
		write(name, standIn)
	}
	for _, name := range []string{"grep", "sed"} {
		path, _ := exec.LookPath(name)
		write(name, "#!/bin/sh\nexec "+path+` "$@"`)
	}
	write("etc/os-release", release)
	write("etc/apt/sources.list.d/other.list", "")
	cmd := exec.CommandContext(t.Context(), "/bin/sh", "-c", InstallScript)
	cmd.Dir, cmd.Env = root, []string{"PATH=" + root}
	said, err := cmd.CombinedOutput()
	made, _ := os.ReadFile(filepath.Join(root, "calls"))
	return string(made) + string(said), err
}

func TestTheInstallScript(t *testing.T) {
	const ubuntu, debian = "ID=ubuntu\n", "ID=debian\nVERSION_CODENAME=trixie\n"
	for _, tc := range []struct {
		name, release string
		present       []string
		fails         bool
		want, not     string
	}{
		{"Ubuntu gets the tools of its driver's branch", ubuntu, nil, false, "install nvidia-utils-570-server\n", "dkms"},
		{"Debian builds the module", debian, nil, false, "nvidia-kernel-dkms", "ubuntu-drivers"},
		{"a working driver is kept", ubuntu, []string{"loaded"}, false, "install nvidia-container-toolkit", "ubuntu-drivers"},
		{"a host that has both is left alone", ubuntu, []string{"loaded", "nvidia-container-runtime"}, false, "nvidia-smi", "apt-get"},
		{"a driver that does not load is an error", debian, []string{"secure-boot"}, true, "Secure Boot", "toolkit"},
	} {
		calls, err := install(t, tc.release, tc.present...)
		if (err != nil) != tc.fails || !strings.Contains(calls, tc.want) || strings.Contains(calls, tc.not) {
			t.Errorf("%s: %v\n%s", tc.name, err, calls)
		}
	}
}
