.PHONY: bench bench-create bench-dashboard bench-boot

bench:: bench-create bench-dashboard
ifeq ($(shell id -u),0)
bench:: bench-boot
endif

bench-create: build
	go run ./bench/spine create --rounds 21

bench-boot: deb
	go run ./bench/spine boot

bench-dashboard: build
	go run ./bench/dashboard
