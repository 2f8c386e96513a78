.PHONY: bench-overlay

ifeq ($(shell id -u),0)
bench:: bench-overlay
endif

bench-overlay: deb
	go run ./bench/overlay
