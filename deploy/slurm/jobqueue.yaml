# Your site's defaults for `gann ... --slurm`. Copy this to ~/.config/dask/, and edit it.
# Options and a study's [cluster] override it.
jobqueue:
  slurm:
    queue: null                 # the partition
    account: null
    walltime: "04:00:00"        # a job that ends is replaced, and loses only its pieces in flight
    cores: 4                    # workers in a job
    memory: 12GB                # for the whole job; `gann run --dry-run` says what a worker needs
    interface: null             # as ib0, if the nodes do not reach the login node by its usual address
    job-script-prologue: []     # as ["module load python"]
    job-extra-directives: []    # as ["--qos=preemptible"]
    local-directory: null       # a node's own disk, as $TMPDIR
    shared-temp-directory: null # for a command's keys; the nodes must see it. Default: ~/.cache/gann-dist
    log-directory: null         # keeps the workers' logs, which otherwise go with the keys
