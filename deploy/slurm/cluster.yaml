# For `--cluster`. The options are those of dask_jobqueue.SLURMCluster; add your site's queue and account.
slurm:
  cores: 8
  memory: 16GiB
  walltime: "01:00:00"
  log_directory: veduta-logs
  # Each worker retires 4 to 12 minutes before the wall time. Its job then ends, and is replaced.
  worker_extra_args: [--lifetime, 52m, --lifetime-stagger, 4m]

# Or, to follow the load: adapt: {minimum_jobs: 1, maximum_jobs: 20}
scale:
  jobs: 4
