.PHONY: bench-bill

# DATA is a folder with catalog/aws.csv and workloads/*.csv.
ifdef DATA
bench:: bench-bill
endif

bench-bill: build
	go run ./bench/bill --data '$(DATA)' $(BILL)
