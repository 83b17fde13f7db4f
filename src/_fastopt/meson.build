fs = import('fs')
cython = find_program(meson.get_compiler('cython').cmd_array()[0])
openmp = dependency('openmp', required: get_option('openmp'))
numpy = declare_dependency(
  include_directories: '.',
  compile_args: [
    '-I' + run_command(py, '-c', 'import numpy; print(numpy.get_include())', check: true).stdout().strip(),
    '-DNPY_NO_DEPRECATED_API=NPY_2_0_API_VERSION',
  ],
)

isa_flags = {
  'baseline': [],
  'avx2': ['-mavx2', '-mfma'],
  'avx512': ['-mavx512f', '-mavx512dq', '-mavx512vl', '-mavx512bw', '-mfma'],
}
isas = host_machine.cpu_family() == 'x86_64' ? get_option('isa') : ['baseline']

# Never -ffast-math: the finite checks and the compensated sums need IEEE arithmetic.
c_args = meson.get_compiler('c').get_supported_arguments(
  '-fno-math-errno', '-ffp-contract=fast', '-fno-strict-aliasing', '-Wno-unused-function',
)

checked = get_option('boundscheck') ? 'True' : 'False'
cythonize = [
  cython, '-3', '--depfile', '--fast-fail', '-I', meson.project_source_root() / 'src',
  '-X', f'boundscheck=@checked@,initializedcheck=@checked@,wraparound=False,cdivision=True',
  '-X', 'auto_pickle=False,embedsignature=False',
]

# Memoryview support is compiled once, not into each module.
shared = custom_target(
  output: 'shared.c',
  command: [cython, '-3', '--generate-shared', '@OUTPUT@'],
)
py.extension_module('shared', shared, c_args: '-O1', subdir: '_fastopt', install: true)

files = run_command(
  py, '-c', 'import pathlib; print(*sorted(p.as_posix() for p in pathlib.Path().rglob("*.py*")))',
  check: true,
).stdout().split()

sources = {}
foreach file : files
  if file.endswith('.pyx')
    name = fs.replace_suffix(file, '')
    is_kernel = name.startswith('kernels/')
    c_name = name.replace('/', '.') + '.c'
    c_file = custom_target(
      input: file,
      output: c_name,
      depfile: c_name + '.dep',
      command: cythonize + [
        '--shared', '_fastopt.shared', '--module-name', '_fastopt.' + name.replace('/', '.'),
        is_kernel ? ['-X', 'infer_types=True'] : [], '@INPUT@', '-o', '@OUTPUT@',
      ],
    )
    sources += {name: c_file}
  elif file.endswith('.py') or file.endswith('.pyi')
    py.install_sources(file, subdir: '_fastopt', preserve_path: true)
  endif
endforeach

foreach name, c_file : sources
  if name.startswith('kernels/')
    foreach isa : isas
      py.extension_module(
        fs.name(name), c_file,
        c_args: c_args + isa_flags[isa] + ['-DFASTOPT_KERNEL'],
        dependencies: numpy,
        build_subdir: 'isa' / isa, subdir: '_fastopt/isa' / isa, install: true,
      )
    endforeach
  else
    folder = fs.parent(name) == '.' ? '' : fs.parent(name)
    py.extension_module(
      fs.name(name), c_file,
      c_args: c_args + (name == 'processor' ? ['-DFASTOPT_INSTRUCTION_SETS="@0@"'.format(' '.join(isas))] : []),
      dependencies: name == 'threads' ? [numpy, openmp] : [numpy],
      override_options: ['optimization=2'],
      build_subdir: 'core' / folder, subdir: '_fastopt' / folder, install: true,
    )
  endif
endforeach
