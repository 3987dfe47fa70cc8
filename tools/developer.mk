# The goals that set a machine up by themselves. Each delegates to a script in this directory.

TOOLS = tools
export PG_CONFIG WERROR SANITIZE

.PHONY: $(DEVELOPER_GOALS)
.NOTPARALLEL:

demo:
	@$(TOOLS)/with-server psql -X -q -v ON_ERROR_STOP=1 -v output_directory='$(CURDIR)/build' -f test/demo/demo.sql

# After `make -C`, the shell's PWD still names the directory where the user's files are.
psql:
	@cd '$(or $(PWD),.)' && '$(CURDIR)/$(TOOLS)/with-server' psql $(ARGS)

test:
	@$(TOOLS)/test-all

unit:
	@$(TOOLS)/test-unit $(if $(FILTER),'--gtest_filter=$(FILTER)') $(ARGS)

regress:
	@$(TOOLS)/test-regress $(TESTS)

accept:
	@$(TOOLS)/test-regress --accept $(TESTS)

pytest:
	@$(TOOLS)/test-server $(ARGS)

targets:
	@$(TOOLS)/test-targets $(TESTS)

fuzz:
	@$(TOOLS)/fuzz $(ARGS)

generate:
	@$(TOOLS)/generate $(ARGS)

soak:
	@$(TOOLS)/soak $(ARGS)

packages:
	@$(TOOLS)/test-packages

bench:
	@$(TOOLS)/bench $(ARGS)

lint:
	@$(TOOLS)/lint $(FILES)

format:
	@$(TOOLS)/format $(FILES)
