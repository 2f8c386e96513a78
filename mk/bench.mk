.PHONY: bench bench-create bench-boot

bench:: bench-create
ifeq ($(shell id -u),0)
bench:: bench-boot
endif

bench-create: build
	go run ./bench/spine create --rounds 21

bench-boot: deb
	go run ./bench/spine boot
