#include "cmd/saver.h"

#include "cmd/messages.h"
#include "samples/pmp/append.h"
#include "samples/pmp/writer.h"
#include "samples/text_append.h"
#include "samples/thread_text.h"

/* It has one of the two writers. */
struct saver {
	struct output out;
	struct pmp_writer *pmp;
	struct thread_text *text;
};

int saver_open(const char *path, struct profile *profile, struct saver **out, struct error *err)
{
	struct saver *saver = must_alloc(1, sizeof(*saver));
	bool is_pmp = slice_ends_with(slice_of(path), ".pmp");
	int rc = is_pmp ? pmp_open_for_append(&saver->out, path, &stderr_notices, err)
			: text_open_for_append(&saver->out, path, &stderr_notices, err);

	if (rc < 0) {
		free(saver);
		return rc;
	}
	if (is_pmp) {
		saver->pmp = pmp_writer_create(profile, &saver->out);
		pmp_writer_use_short_runs(saver->pmp);
	} else {
		saver->text = thread_text_create(profile, FRAMES_FULL, &saver->out);
	}
	*out = saver;
	return 0;
}

struct sink *saver_sink(struct saver *saver)
{
	return saver->pmp ? pmp_writer_sink(saver->pmp) : thread_text_sink(saver->text);
}

int saver_close(struct saver *saver, struct error *err)
{
	if (saver->text && thread_text_dropped_events(saver->text))
		say("%s holds only the stacks; a name that ends in .pmp saves the events too",
		    saver->out.name);
	thread_text_destroy(saver->text);
	pmp_writer_destroy(saver->pmp);

	int rc = close_appended(&saver->out, err);

	free(saver);
	return rc;
}
