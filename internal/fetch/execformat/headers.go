package execformat

import (
	"debug/elf"
	"debug/macho"
	"debug/pe"
	"encoding/binary"
	"io"
	"strings"
)

func readerFor(head []byte) func(io.ReaderAt) (program, error) {
	magic := string(head[:min(len(head), 4)])
	switch {
	case magic == elf.ELFMAG:
		return readELF
	case strings.HasPrefix(magic, "MZ"):
		return readPE
	case magic == "\xcf\xfa\xed\xfe", magic == "\xce\xfa\xed\xfe":
		return readMachO
	case magic == "\xca\xfe\xba\xbe":
		return readUniversal
	default:
		return nil
	}
}

func readELF(r io.ReaderAt) (program, error) {
	file, err := elf.NewFile(r)
	if err != nil {
		return program{}, err
	}
	p := program{arches: []string{elfArch(file)}}
	switch file.OSABI {
	case elf.ELFOSABI_FREEBSD:
		p.systems = []string{"freebsd"}
	case elf.ELFOSABI_OPENBSD:
		p.systems = []string{"openbsd"}
	case elf.ELFOSABI_NETBSD:
		p.systems = []string{"netbsd"}
	default: // many linkers leave the field blank
		p.systems = []string{"linux", "android", "solaris", "illumos", "openbsd", "netbsd", "dragonfly"}
	}
	for _, segment := range file.Progs {
		if segment.Filesz > 0 {
			p.size = max(p.size, segment.Off+segment.Filesz)
		}
	}
	for i, section := range file.Sections {
		// Segments cover what is loaded. Section 0 is reserved, and patchelf leaves rubbish in it.
		if i > 0 && section.Flags&elf.SHF_ALLOC == 0 && section.Type != elf.SHT_NOBITS && section.FileSize > 0 {
			p.size = max(p.size, section.Offset+section.FileSize)
		}
	}
	return p, nil
}

func elfArch(file *elf.File) string {
	switch file.Machine {
	case elf.EM_X86_64:
		return "amd64"
	case elf.EM_AARCH64:
		return "arm64"
	case elf.EM_RISCV:
		return "riscv64"
	case elf.EM_S390:
		return "s390x"
	case elf.EM_LOONGARCH:
		return "loong64"
	case elf.EM_PPC64:
		if file.ByteOrder == binary.LittleEndian {
			return "ppc64le"
		}
	}
	return strings.ToLower(strings.TrimPrefix(file.Machine.String(), "EM_")) // right for 386, arm and ppc64
}

func readPE(r io.ReaderAt) (program, error) {
	file, err := pe.NewFile(r)
	if err != nil {
		return program{}, err
	}
	arch := "another processor"
	switch file.Machine {
	case pe.IMAGE_FILE_MACHINE_AMD64:
		arch = "amd64"
	case pe.IMAGE_FILE_MACHINE_ARM64:
		arch = "arm64"
	case pe.IMAGE_FILE_MACHINE_I386:
		arch = "386"
	}
	p := program{systems: []string{"windows"}, arches: []string{arch}}
	for _, section := range file.Sections {
		if section.Size > 0 {
			p.size = max(p.size, uint64(section.Offset)+uint64(section.Size))
		}
	}
	// A signature follows the sections. Its address is a file offset.
	var signature pe.DataDirectory
	switch header := file.OptionalHeader.(type) {
	case *pe.OptionalHeader64:
		signature = header.DataDirectory[pe.IMAGE_DIRECTORY_ENTRY_SECURITY]
	case *pe.OptionalHeader32:
		signature = header.DataDirectory[pe.IMAGE_DIRECTORY_ENTRY_SECURITY]
	}
	p.size = max(p.size, uint64(signature.VirtualAddress)+uint64(signature.Size))
	return p, nil
}

func readMachO(r io.ReaderAt) (program, error) {
	file, err := macho.NewFile(r)
	if err != nil {
		return program{}, err
	}
	p := program{systems: []string{"darwin"}, arches: []string{machOArch(file.Cpu)}}
	for _, load := range file.Loads {
		if segment, ok := load.(*macho.Segment); ok && segment.Filesz > 0 {
			p.size = max(p.size, segment.Offset+segment.Filesz)
		}
	}
	return p, nil
}

func readUniversal(r io.ReaderAt) (program, error) {
	file, err := macho.NewFatFile(r)
	if err != nil {
		return program{}, err
	}
	p := program{systems: []string{"darwin"}}
	for _, arch := range file.Arches {
		p.arches = append(p.arches, machOArch(arch.Cpu))
		p.size = max(p.size, uint64(arch.Offset)+uint64(arch.Size))
	}
	return p, nil
}

func machOArch(cpu macho.Cpu) string {
	return strings.ToLower(strings.TrimPrefix(cpu.String(), "Cpu"))
}
