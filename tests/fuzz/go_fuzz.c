/* A Go program's version and function table. The input is the sections of a made-up ELF file. */
#include "tests/fuzz/fuzz.h"
#include "unwind/runtimes/go/types.h"

#define NAMES "\0.gopclntab\0.go.buildinfo\0.go.module\0.rela.dyn"
#define SECTION_SPACING 64

struct image {
	Elf64_Ehdr header;
	Elf64_Phdr segment;
	Elf64_Shdr sections[6];
	char names[64];
	uint8_t data[];
};

/* The sections begin at different places, and all reach the end. */
static struct image *make_image(const uint8_t *data, size_t size)
{
	struct image *image = must_alloc(1, sizeof(*image) + size);

	*image = (struct image){
		.header = { .e_ident = { 0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
			    .e_machine = EM_X86_64,
			    .e_phoff = offsetof(struct image, segment),
			    .e_phentsize = sizeof(Elf64_Phdr),
			    .e_phnum = 1,
			    .e_shoff = offsetof(struct image, sections),
			    .e_shentsize = sizeof(Elf64_Shdr),
			    .e_shnum = ARRAY_LEN(image->sections),
			    .e_shstrndx = 1 },
		.segment = { .p_type = PT_LOAD, .p_offset = sizeof(*image), .p_filesz = size },
		.sections[1] = { .sh_type = SHT_STRTAB,
				 .sh_offset = offsetof(struct image, names),
				 .sh_size = sizeof(NAMES) },
		.names = NAMES,
	};
	for (size_t i = 2, name = 1; i < ARRAY_LEN(image->sections); i++) {
		size_t start = MIN((i - 2) * SECTION_SPACING, size);

		image->sections[i] = (Elf64_Shdr){ .sh_name = name,
						   .sh_type = SHT_PROGBITS,
						   .sh_addr = start,
						   .sh_offset = sizeof(*image) + start,
						   .sh_size = size - start };
		name += strlen(image->names + name) + 1;
	}
	memcpy(image->data, fuzz_bytes(data, size).ptr, size);
	return image;
}

static void read_function(const struct go_table *table, const struct go_function *function)
{
	struct rule *rule = rule_from_go_table(table, &arch_x86_64, function->end - 1, false);
	struct go_place place;

	FUZZ_CHECK(strlen(function->name) < table->names.len && function->start < function->end);
	for (uint64_t addr = function->end - 1; addr && go_table_find(table, addr, &place);
	     addr = place.inlined_at)
		FUZZ_CHECK(place.function.len <= table->names.len &&
			   place.file.len <= table->files.len);
	if (rule)
		rule_destroy(rule);
}

/* Few inputs have a whole module, so the links to types are given. */
static void read_types(struct go_table *table, struct slice links)
{
	table->type_links = links;
	go_type_field(table, go_type_target(table, go_type_named(table, "*g")), "m");
	go_type_field(table, SECTION_SPACING, "m");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct go_function function;
	struct go_table table;
	struct binary *binary;
	struct error err;

	FUZZ_CHECK(binary_open_image(make_image(data, size), sizeof(struct image) + size, "go", -1,
				     &binary, &err) == 0);
	FUZZ_CHECK(go_version_of(binary).len < 128);
	if (go_table_init(&table, binary)) {
		for (size_t i = 0; i < table.function_count; i++)
			if (go_table_function(&table, i, &function))
				read_function(&table, &function);
		read_types(&table, (struct slice){ (const char *)data, MIN(size, 16) });
	}
	binary_destroy(binary);
	return 0;
}
