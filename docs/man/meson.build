custom_target('man_pages',
  output: ['man1', 'man3', 'man7'],
  command: [python, files('generate.py'), meson.project_version(), '@OUTDIR@', '@DEPFILE@'],
  depfile: 'man_pages.d',
  install: true,
  install_dir: get_option('mandir'))
