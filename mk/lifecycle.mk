.PHONY: bench-notice bench-reclaim

bench:: bench-notice
ifeq ($(shell id -u),0)
bench:: bench-reclaim
endif

bench-notice: build
	go run ./bench/spot latency

bench-reclaim: deb
	go run ./bench/spot service
