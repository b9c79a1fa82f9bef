version: v2
modules:
  - path: proto
lint:
  use:
    - STANDARD
breaking:
  use:
    - FILE
  except:
    # The released proto has no go_package, so no Go program can depend on one.
    - FILE_SAME_GO_PACKAGE
