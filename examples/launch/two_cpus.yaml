# Two processes on one machine without a GPU. MULTI_GPU is meant: with MULTI_CPU, accelerate starts one unless it has MPI.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 1
num_processes: 2
main_process_ip: 127.0.0.1
mixed_precision: "no"
use_cpu: false
